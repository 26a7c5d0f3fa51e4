#include "base/text.h"

#include "base/byte_reader.h"
#include "lakesift/printable.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

TEST(TextTest, ParsesPaimonSizes) {
  EXPECT_EQ(ParseByteSize("0 b"), 0);
  EXPECT_EQ(ParseByteSize("1024"), 1024);
  EXPECT_EQ(ParseByteSize(" 64kb "), 65536);
  EXPECT_EQ(ParseByteSize("256 MB"), 268435456);
  EXPECT_EQ(ParseByteSize("2 gibibytes"), 2147483648);
  for (const char* bad : {"", "mb", "-1", "1.5 mb", "3 parsecs", "9223372036854775807 kb"}) {
    EXPECT_EQ(ParseByteSize(bad), std::nullopt) << bad;
  }
}

TEST(TextTest, EscapesControlsAndKeepsOtherBytes) {
  EXPECT_EQ(EscapeControls("\t\x1F ~\x7F\u009F\u00A0"), "\\t\\u001f ~\\u007f\\u009f\u00A0");
  EXPECT_EQ(EscapeControls("\u2027\u2028\u202F"), "\u2027\\u2028\u202F");
  EXPECT_EQ(EscapeControls("\xE2\n\xFF\xC2"), "\xE2\\n\xFF\xC2");
}

TEST(TextTest, SuggestsOnlyNamesThatAreClose) {
  const std::vector<std::string> names = {"id", "price", "category"};
  EXPECT_EQ(SuggestClosest("pirce", names), "; did you mean \"price\"?");
  EXPECT_EQ(SuggestClosest("CATEGORIES", names), "; did you mean \"category\"?");
  EXPECT_EQ(SuggestClosest("weight", names), "");
  EXPECT_EQ(SuggestClosest("x", names), "");
}

TEST(TextTest, FormatsNumbersForPeople) {
  EXPECT_EQ(WithCommas(-1234567), "-1,234,567");
  EXPECT_EQ(HumanBytes(999), "999 B");
  EXPECT_EQ(HumanBytes(999'999), "1.0 MB");
}

TEST(ByteReaderTest, NamesTheFilePlaceAndFieldOfAShortRead) {
  ByteReader in(AsBytes("\x01\x02\xAC\x02\xFF"), "some-file", 100);
  EXPECT_EQ(in.ReadBe<std::uint16_t>("a tag"), 0x0102);
  EXPECT_EQ(in.ReadVarint("a size"), 300);
  EXPECT_THAT([&] { in.ReadBytes(-1, "a key"); },
              Fails(ErrorKind::kCorrupt, "some-file is damaged at byte 104: a key"));
  EXPECT_THAT([&] { in.SliceAt(4, 2, "a block"); }, Fails(ErrorKind::kCorrupt, "a block"));
  EXPECT_THAT([&] { in.ReadVarint("a count"); }, Fails(ErrorKind::kCorrupt, "a count"));
}

TEST(ByteReaderTest, ComputesZlibsChecksum) {
  EXPECT_EQ(Crc32(AsBytes("123456789")), 0xCBF43926);
  EXPECT_EQ(Crc32({}, Crc32(AsBytes("6789"), Crc32(AsBytes("12345")))), 0xCBF43926);
}

}  // namespace
}  // namespace lakesift
