#pragma once

#include "base/context.h"
#include "lakesift/report.h"
#include "table/table_snapshot.h"

namespace lakesift {

// What `info` shows: the snapshot, columns, options, partitions, rows, files, tags and indexes.
Report DescribeTable(const TableSnapshot& snapshot, Context& context);

}  // namespace lakesift
