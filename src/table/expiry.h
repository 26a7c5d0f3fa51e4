// Tells a snapshot whose files expiry has removed from one that is damaged.
#pragma once

#include <optional>

#include "format/snapshot_json.h"
#include "lakesift/error.h"
#include "table/table_folder.h"

namespace lakesift {

// `error` came of reading `snapshot`. Returns it, unless it is a kCorrupt and the table keeps the
// snapshot no more, as such or under a tag: then a kNotFound that says so.
Error BlameExpiry(const Error& error, const TableFolder& folder,
                  const std::optional<SnapshotMeta>& snapshot);

}  // namespace lakesift
