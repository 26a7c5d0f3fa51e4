#pragma once

#include <cstdint>

#include "base/context.h"
#include "table/table_snapshot.h"
#include "write/changes.h"
#include "write/new_files.h"

namespace lakesift {

// Writes the manifests and deletion vectors of the snapshot that the changes, which were made from
// `base`, make of `latest`. Returns what its own file is to say.
SnapshotMeta WriteNextSnapshot(const TableSnapshot& base, const TableSnapshot& latest,
                               std::int64_t schema_id, const Changes& changes, NewFiles& files,
                               Context& context);

}  // namespace lakesift
