// Between row sets and long, ascending lists of ranges, such as a table's files.
#pragma once

#include <span>
#include <vector>

#include "base/row_set.h"

namespace lakesift {

// Adds a range that starts no earlier than the last one ends, joining the two if they touch.
inline void AppendRange(std::vector<RowRange>& ranges, RowRange range) {
  if (!ranges.empty() && ranges.back().end == range.begin) {
    ranges.back().end = range.end;
  } else if (!range.empty()) {
    ranges.push_back(range);
  }
}

// The rows of ranges that AppendRange collected. For many, it is much faster than RowSet::Add.
RowSet RowsOfRanges(std::span<const RowRange> ranges);

// Calls visit(item) for each item whose `rows` hold some of `wanted`, in order. The items' rows
// ascend and are disjoint. Long stretches without a wanted row are skipped by bisection.
template <typename Item, typename Visit>
void ForEachHolding(std::span<const Item> items, const RowSet& wanted, const Visit& visit) {
  constexpr std::size_t kItemsTriedSingly = 8;
  if (items.size() <= kItemsTriedSingly) {
    for (const Item& item : items) {
      if (wanted.Intersects(item.rows)) visit(item);
    }
  } else if (wanted.Intersects({items.front().rows.begin, items.back().rows.end})) {
    ForEachHolding(items.first(items.size() / 2), wanted, visit);
    ForEachHolding(items.subspan(items.size() / 2), wanted, visit);
  }
}

}  // namespace lakesift
