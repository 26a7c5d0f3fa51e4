// Decides which data files a compaction writes again. It reads only metadata and deletion vectors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Groups of one partition, ascending, whose files are replaced by as few as their size allows.
struct Rewrite {
  std::vector<const FileGroup*> groups;
  // If so, the deleted rows are left out, and the others get new ids and so new indexes. If not,
  // the groups are adjacent, and all their rows keep their ids.
  bool renumbers = false;
  // Only for one group that keeps its ids: its blob files stay, and its other columns are written.
  bool keeps_blobs = false;
  RowSet rows;             // Those that are written.
  std::int64_t bytes = 0;  // Of the files that are replaced.

  bool Replaces(const DataFile& file) const;
};

struct CompactionPlan {
  std::vector<Rewrite> rewrites;
  std::string obstacle;  // Why some files have to stay as they are. May be empty.
};

// Leaves the groups that hold a row of `busy` alone. A purge takes every group with a deleted row,
// a replaced value or a dropped column, and throws kUnsupported if it cannot.
CompactionPlan PlanCompaction(const TableSnapshot& snapshot, bool purge, const RowSet& busy,
                              Context& context);

// Whether the group's files hold values that have been replaced, or whose column has been dropped.
bool HoldsOldValues(const FileGroup& group, const Schema& schema);

}  // namespace lakesift
