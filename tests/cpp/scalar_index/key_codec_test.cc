#include "scalar_index/key_codec.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "expr/key_set.h"
#include "scalar_index/key_summary.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

using namespace std::string_literals;

TEST(KeyCodecTest, KeysHaveTheBytesOfTheFormat) {
  const DataType wide{.kind = TypeKind::kDecimal, .precision = 38};
  const DataType micros{.kind = TypeKind::kTimestamp, .precision = 6};
  const struct {
    DataType type;
    Value value;
    std::string key;
  } cases[] = {
      {{TypeKind::kBoolean}, Int128{1}, "\1"},
      {{TypeKind::kTinyInt}, Int128{-128}, "\x80"},
      {{TypeKind::kSmallInt}, Int128{-2}, "\xFE\xFF"},
      {{TypeKind::kDate}, Int128{258}, "\2\1\0\0"s},
      {{TypeKind::kBigInt}, Int128{INT64_MIN}, "\0\0\0\0\0\0\0\x80"s},
      {{TypeKind::kFloat}, -1.5, "\0\0\xC0\xBF"s},
      {{TypeKind::kFloat}, -std::nan("7"), "\0\0\xC0\x7F"s},
      {{TypeKind::kDouble}, -0.0, "\0\0\0\0\0\0\0\0"s},
      {{TypeKind::kDouble}, std::nan("7"), "\0\0\0\0\0\0\xF8\x7F"s},
      {{.kind = TypeKind::kDecimal, .precision = 18}, Int128{5}, "\5\0\0\0\0\0\0\0"s},
      {wide, Int128{0}, "\0"s},
      {wide, Int128{128}, "\0\x80"s},
      {wide, Int128{-128}, "\x80"},
      {wide, Int128{-129}, "\xFF\x7F"},
      {wide, Int128{1} << 120, "\1" + std::string(15, '\0')},
      {{.kind = TypeKind::kZonedTimestamp, .precision = 3}, Int128{2'000'000}, "\2\0\0\0\0\0\0\0"s},
      {micros, Int128{-1000}, std::string(8, '\xFF') + "\xD8\xFC\x3C"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.type.ToString() + " " + testing::PrintToString(c.key));
    const KeyCodec codec = KeyCodec::For(c.type).value();
    std::string key;
    codec.AppendKey(
        codec.is_floating() ? KeyOf(std::get<double>(c.value)) : std::get<Int128>(c.value), key);
    EXPECT_EQ(key, c.key);
    ASSERT_TRUE(codec.IsValid(c.key));
    EXPECT_TRUE(Compare(codec.Decode(c.key), c.value) == 0);
    EXPECT_FALSE(codec.IsValid(""));
    EXPECT_FALSE(codec.IsValid(c.key + std::string(16, '\0')));
  }
}

TEST(KeySummaryTest, OldMetadataDoesNotHideTheEmptyString) {
  const std::string meta = std::string(8, '\0') + '\1';
  const KeySummary text = KeySummary::Decode(meta, KeyCodec::For({TypeKind::kString}).value(), "f");
  EXPECT_TRUE(text.has_nulls && text.min == Value(""s));
  const KeySummary number = KeySummary::Decode(meta, KeyCodec::For({TypeKind::kInt}).value(), "f");
  EXPECT_TRUE(number.has_nulls && IsNull(number.min));
}

TEST(KeySummaryTest, DamageNamesTheFile) {
  const KeyCodec codec = KeyCodec::For({TypeKind::kTinyInt}).value();
  for (const std::string& meta :
       {"\xFF\xFF\xFF\xFF"s, "\1\0\0\0\7\1\0\0\0\6\0\1\0"s, "\2\0\0\0\7\7\1\0\0\0\7\0\1\0"s}) {
    EXPECT_THAT([&] { KeySummary::Decode(meta, codec, "a.index"); },
                Fails(ErrorKind::kCorrupt, "a.index"));
  }
}

}  // namespace
}  // namespace lakesift
