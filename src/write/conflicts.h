#pragma once

#include "table/table_snapshot.h"
#include "write/commit.h"

namespace lakesift {

// Throws kConflict if a commit between `base` and `latest` invalidates changes made from `base`.
void CheckConflicts(const TableSnapshot& base, const TableSnapshot& latest, const Changes& changes);

}  // namespace lakesift
