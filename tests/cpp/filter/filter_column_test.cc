#include "filter/filter_column.h"

#include <gmock/gmock.h>

#include "base/byte_writer.h"
#include "scalar_index/key_summary.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

using enum ScalarIndexKind;

constexpr std::int64_t kRows = 1'000'000;

// The choice rests on metadata, so the file need not exist.
ScalarShard ShardOf(ScalarIndexKind kind, const Field& field, std::int64_t file_size,
                    const KeyBounds& bounds) {
  return ScalarShard(
      {ScalarIndexFile::Describe(File(Locate("/absent.index"), file_size, 0), kind, field.type,
                                 {{0}, {kRows}}, kRows, bounds.EncodeMeta(/*has_nulls=*/false))});
}

TEST(ChooseIndexTest, TakesTheCheaperWayOnALargeTable) {
  const Schema schema{.fields = {{0, "name", {TypeKind::kString}},
                                 {1, "color", {TypeKind::kString}},
                                 {2, "price", {TypeKind::kInt}}}};
  KeyBounds prices{std::string(4, '\0')};
  AppendLe<std::int32_t>(prices.last_key, 100'000);
  const ScalarShard name = ShardOf(kBTree, schema.fields[0], 25 * kRows, {"a", "z"});
  const ScalarShard color = ShardOf(kBitmap, schema.fields[1], kRows, {"black", "white"});
  const ScalarShard price = ShardOf(kBTree, schema.fields[2], 4 * kRows, prices);
  const struct {
    std::string sql;
    const ScalarShard& shard;
    std::int64_t candidates;
    bool scanned_before;
    bool uses_index;
  } cases[] = {
      {"name LIKE '%needle%'", name, kRows, false, false},
      {"name LIKE '%needle%'", name, kRows, true, false},
      {"name LIKE 'needle%'", name, kRows, true, true},
      {"name = 'needle'", name, kRows, true, true},
      {"color LIKE '%e%'", color, kRows, true, true},
      {"color <> 'red'", color, kRows, true, true},
      {"price < 100", price, kRows, true, true},
      {"price > 100", price, kRows, true, true},
      {"price < 50000", price, kRows, false, true},
      {"price < 10000", price, 1000, false, true},
      {"price < 10000", price, 1000, true, false},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(fmt::format("{}, {} rows, scanned: {}", c.sql, c.candidates, c.scanned_before));
    const FilterColumn column;
    *column.scanned = c.scanned_before;
    const Predicate predicate = ParsePredicate(c.sql, {}, schema);
    const auto choose = [&](ScalarIndexUse use) {
      return ChooseIndex(schema, column, c.shard, *predicate.test, c.candidates, use).uses_index();
    };
    EXPECT_EQ(choose(ScalarIndexUse::kWhenCheaper), c.uses_index);
    EXPECT_TRUE(choose(ScalarIndexUse::kAlways));
  }
}

}  // namespace
}  // namespace lakesift
