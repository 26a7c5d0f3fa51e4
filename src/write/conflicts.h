#pragma once

#include "table/table_snapshot.h"
#include "write/commit.h"

namespace lakesift {

// Throws kConflict unless changes made from `base` mean the same on top of `latest`.
void CheckConflicts(const TableSnapshot& base, const TableSnapshot& latest, const Changes& changes);

}  // namespace lakesift
