// The rows of a primary-key table that lose their bucket's merge, which then count as deleted.
#pragma once

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Removes them from `rows`. A bucket is merged when its rows are first asked for, and the result
// serves later snapshots until its files change or move.
void RemoveMergeLosers(const TableSnapshot& snapshot, RowSet& rows, Context& context);

}  // namespace lakesift
