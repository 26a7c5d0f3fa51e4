// What a snapshot did to the table's rows.
#pragma once

#include <cstdint>
#include <optional>

#include "format/snapshot_json.h"
#include "table/table_folder.h"

namespace lakesift {

// Each is absent if it cannot be told.
struct RowCounts {
  std::optional<std::int64_t> added;
  std::optional<std::int64_t> deleted;
  std::optional<std::int64_t> updated;
};

// From the snapshot's CommitRecord, or else from its manifests and those of `parent`, which is null
// if it has expired. Manifests that expire meanwhile tell nothing.
RowCounts CountRowChanges(const TableFolder& folder, const SnapshotMeta& snapshot,
                          const SnapshotMeta* parent);

}  // namespace lakesift
