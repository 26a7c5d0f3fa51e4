// From a snapshot's manifests to its live files, grouped by their rows.
#pragma once

#include <vector>

#include "base/context.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The columns that a data file holds. Files with the same columns share one object.
struct FileColumns {
  std::vector<const Field*> whole;    // Of the file's schema, in the file's order.
  std::vector<const Field*> partial;  // ROW columns of which it holds only some fields.
};

struct LiveFiles {
  std::vector<FileGroup> groups;  // Ascending and disjoint.
  bool some_were_removed = false;
};

// In a table without row tracking, row ids are positions in the order of the manifests.
LiveFiles LoadLiveFiles(const TableFolder& folder, const SnapshotMeta& snapshot,
                        const Schema& schema, Context& context);

}  // namespace lakesift
