#pragma once

#include <functional>
#include <map>
#include <utility>

#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Returns the live rows of `within` that a write is to change.
using ChooseRows = std::function<RowSet(const TableSnapshot&, const RowSet& within)>;

// Keeps a write's choice of rows in step with the commits that get in before it. It looks again
// only at the files that those changed, so a slow choice is not starved by quick writers.
class RowChooser {
 public:
  explicit RowChooser(ChooseRows choose) : choose_(std::move(choose)) {}

  const RowSet& On(const TableSnapshot& snapshot);

 private:
  ChooseRows choose_;
  std::map<RowRange, CacheOwner> versions_;  // Of the groups in which `rows_` were chosen.
  RowSet rows_;
};

}  // namespace lakesift
