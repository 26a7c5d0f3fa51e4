#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "distributed/filter_recipe.h"

namespace lakesift {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

FilterRecipe Sample() {
  RowSet rows(RowRange{{3}, {70'000}});
  rows.Add(RowRange{{std::int64_t{1} << 50}, {(std::int64_t{1} << 50) + 2}});
  const Where where{.predicate = "a = ?",
                    .params = {std::monostate(), true, std::int64_t{-7}, 0.5, std::string("x"),
                               Decimal{"1e30"}, Bytes{"b"}, Date{9}, Time{8}, Timestamp{7, 6}},
                    .row_ids = std::vector<std::int64_t>{5, -1}};
  return {rows, {where, Where()}};
}

TEST(WireTest, ValuesComeBackAsTheyWent) {
  const auto copy = FromWire<FilterRecipe>(ToWire(Sample()));
  EXPECT_EQ(copy.rows, Sample().rows);
  ASSERT_EQ(copy.conditions.size(), 2);
  const Where& where = copy.conditions[0];
  EXPECT_EQ(where.predicate, "a = ?");
  EXPECT_THAT(where.row_ids.value_or(std::vector<std::int64_t>()), ElementsAre(5, -1));
  ASSERT_EQ(where.params.size(), 10);
  for (std::size_t i = 0; i < where.params.size(); ++i) EXPECT_EQ(where.params[i].index(), i);
  EXPECT_EQ(std::get<Decimal>(where.params[5]).text, "1e30");
  EXPECT_EQ(std::get<Timestamp>(where.params[9]).nanos, 6);
  EXPECT_FALSE(copy.conditions[1].predicate || copy.conditions[1].row_ids);
}

TEST(WireTest, AnotherVersionIsNamedAsSuch) {
  std::string message = ToWire(1);
  ++message[4];
  EXPECT_THAT([&] { FromWire<int>(message); }, ThrowsMessage<Error>(HasSubstr("same release")));
}

TEST(WireTest, DamageBehindARightChecksumIsRefusedOrStaysSmall) {
  const std::string sound = ToWire(Sample());
  for (std::size_t at = 8; at < sound.size() - 4; ++at) {
    for (const int mask : {0x01, 0x80, 0xFF}) {
      std::string damaged = sound.substr(0, sound.size() - 4);
      damaged[at] = static_cast<char>(damaged[at] ^ mask);
      AppendLe(damaged, Crc32(AsBytes(damaged)));
      try {
        EXPECT_LT(ToWire(FromWire<FilterRecipe>(damaged)).size(), 2 * sound.size()) << at;
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::kCorrupt) << at;
      }
    }
  }
}

TEST(WireTest, HugeCountAllocatesNothing) {
  EXPECT_THAT([] { FromWire<std::vector<std::string>>(ToWire(INT64_MAX - 1)); },
              ThrowsMessage<Error>(HasSubstr("count")));
}

}  // namespace
}  // namespace lakesift
