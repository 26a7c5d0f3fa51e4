// Reads all of a branch's snapshot files.
#pragma once

#include <vector>

#include "base/context.h"
#include "table/table_folder.h"

namespace lakesift {

// Both are in ascending order, and strays come before the chain.
struct SnapshotChain {
  // The newest snapshot and its retained ancestors.
  std::vector<SnapshotFile> snapshots;
  // The others, such as one that a stalled writer published under an id that expiry had freed.
  std::vector<SnapshotFile> strays;
};

// Snapshots may expire meanwhile. Throws kCorrupt for one that cannot be parsed.
SnapshotChain ReadSnapshotChain(const TableFolder& folder, Context& context);

}  // namespace lakesift
