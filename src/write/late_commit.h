// A commit is the creation of the next snapshot's file, which fails if another writer has made it.
// But expiry frees that name again. So a writer that stalls while others commit and expire can
// create a snapshot that nothing follows, and whose changes would be lost. This finds such commits.
#pragma once

#include <optional>

#include "format/snapshot_json.h"
#include "table/table_folder.h"

namespace lakesift {

// Whether the table's later snapshots descend from `ours`. Nothing if there is none that tells.
std::optional<bool> IsAncestorOfNewest(const TableFolder& folder, const SnapshotMeta& ours);

// For a snapshot whose file has just been created. If it came too late, this removes the file and
// returns true. Throws UnknownOutcome if its parent has expired and nothing tells.
bool WithdrawIfLate(const TableFolder& folder, const std::optional<SnapshotMeta>& parent,
                    const SnapshotMeta& ours);

}  // namespace lakesift
