// Loads ahead of time what searches of a snapshot read.
#pragma once

#include "base/context.h"
#include "table/table_snapshot.h"

namespace lakesift {

// For one column, or for all if `only` is null. What helps most for its size comes first, and goes
// to memory while that has room, and else to the disk cache. What fits neither is reported.
void Warm(const TableSnapshot& snapshot, const Field* only, Context& context);

}  // namespace lakesift
