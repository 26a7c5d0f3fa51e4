// Finds each query's best groups of rows. It knows no metric, and not where the rows are searched.
#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "search/fetch.h"
#include "search/plan.h"
#include "search/query_batch.h"

namespace lakesift {

inline bool IsBetter(const ScoredRow& a, const ScoredRow& b) {
  return std::tie(a.distance, a.row) < std::tie(b.distance, b.row);
}

struct RowGroup {
  Value key;
  std::vector<ScoredRow> rows;  // Best first, and at least one.
  bool is_complete = true;      // Else the group may have further rows that belong here.
};

// For each query, its groups.
using GroupLists = std::vector<std::vector<RowGroup>>;

// What groups are made of.
class RankedRows {
 public:
  virtual ~RankedRows() = default;

  // Each query's best rows. There are fewer than `depth.k` only if it finds no more.
  virtual ScoredLists Find(QueryBatch queries, Depth depth) = 0;
  // The values of the column that the search groups by.
  virtual std::vector<Value> KeysOf(std::span<const RowId> rows) = 0;
};

// Each query's `depth.k` best groups, or all that it has, best first.
GroupLists FindGroups(const SearchPlan& plan, QueryBatch queries, Depth depth, RankedRows& ranked);

// The first `most` groups of a complete ranking, whose rows have these keys.
std::vector<RowGroup> GroupRows(std::span<const ScoredRow> rows, std::span<const Value> keys,
                                std::size_t most, std::size_t group_size);

// Searches for the rows that groups lack, by one filter for each group.
void CompleteGroups(const SearchPlan& plan, QueryBatch queries, GroupLists& lists,
                    RankedRows& ranked);

// The groups' rows. A group's stay together, and the best group comes first.
ScoredLists Flatten(GroupLists lists);

}  // namespace lakesift
