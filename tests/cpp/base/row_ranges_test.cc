#include "base/row_ranges.h"

#include <random>

#include "support/test_support.h"

namespace lakesift {
namespace {

TEST(RowRangesTest, AgreesWithAddingEachRange) {
  std::mt19937_64 random(1);
  for (const std::int64_t origin : {std::int64_t{0}, (std::int64_t{1} << 32) - 70'000}) {
    for (const std::uint64_t longest : {2, 300, 9000, 200'000}) {
      std::vector<RowRange> ranges;
      RowSet expected;
      RowId next{origin};
      for (int i = 0; i < 2000; ++i) {
        const RowId begin = next + static_cast<std::int64_t>(random() % longest);
        next = begin + static_cast<std::int64_t>(random() % longest);
        AppendRange(ranges, {begin, next});
        expected.Add(RowRange{begin, next});
      }
      const RowSet rows = RowsOfRanges(ranges);
      EXPECT_TRUE(rows == expected);
      EXPECT_TRUE(rows.Ranges() == ranges);
    }
  }
}

TEST(RowRangesTest, VisitsJustTheItemsThatHoldAWantedRow) {
  struct Item {
    RowRange rows;
  };
  std::vector<Item> items;
  for (RowId row; row.value < 10'000; row = row + 10) items.push_back({{row, row + 5}});
  RowSet wanted;
  wanted.Add(std::vector<RowId>{{0}, {17}, {5004}, {5010}, {9994}});
  std::vector<std::int64_t> visited;
  ForEachHolding<Item>(items, wanted,
                       [&](const Item& item) { visited.push_back(item.rows.begin.value); });
  EXPECT_EQ(visited, (std::vector<std::int64_t>{0, 5000, 5010, 9990}));
}

}  // namespace
}  // namespace lakesift
