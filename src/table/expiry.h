// Tells a snapshot whose files expiry has removed from one that is damaged.
#pragma once

#include <optional>

#include "format/snapshot_json.h"
#include "lakesift/error.h"
#include "table/table_folder.h"

namespace lakesift {

// The kNotFound for a snapshot that the table keeps no more, as such or under a tag. Nothing if it
// is kept, or if that cannot be told.
std::optional<Error> ExpiryOf(const TableFolder& folder,
                              const std::optional<SnapshotMeta>& snapshot);

// `error` came of reading `snapshot`. Returns it, unless it is a kCorrupt that expiry explains.
Error BlameExpiry(const Error& error, const TableFolder& folder,
                  const std::optional<SnapshotMeta>& snapshot);

}  // namespace lakesift
