// Verifies a snapshot's files, and measures search on its own vectors or the caller's.
#pragma once

#include "base/context.h"
#include "filter/where.h"
#include "lakesift/check.h"
#include "lakesift/error.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Reads every file of the snapshot from storage again. Damage is listed in the report, not thrown;
// options that do not fit the table are kInvalidArgument. `prepared` is as for AllowedRows.
CheckReport CheckTable(const TableSnapshot& snapshot, const CheckOptions& options,
                       const PreparedFilter* prepared, Context& context);

// For a table whose newest snapshot failed to load with `cause`: lists its damaged metadata.
CheckReport CheckUnloadableTable(const TableFolder& folder, const Error& cause, Context& context);

}  // namespace lakesift
