// Tells a snapshot whose files expiry has removed from one that is damaged.
#pragma once

#include <optional>

#include "format/snapshot_json.h"
#include "lakesift/error.h"
#include "table/table_folder.h"

namespace lakesift {

// The kNotFound error for a snapshot that has expired and that no tag retains. Nothing if it is
// retained, or if that is unknown.
std::optional<Error> ExpiryOf(const TableFolder& folder,
                              const std::optional<SnapshotMeta>& snapshot);

// Whether the snapshot's expiry explains an error of reading it.
bool HasExpiredUnder(const Error& error, const TableFolder& folder,
                     const std::optional<SnapshotMeta>& snapshot);

// Returns `error`, which reading `snapshot` threw, or the expiry error if that explains a kCorrupt.
Error BlameExpiry(const Error& error, const TableFolder& folder,
                  const std::optional<SnapshotMeta>& snapshot);

}  // namespace lakesift
