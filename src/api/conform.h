// Reads a caller's Data as batches that a table can store.
#pragma once

#include "base/context.h"
#include "ingest/import.h"
#include "lakesift/input.h"
#include "table/table_snapshot.h"

namespace lakesift {

// With the columns that the data suggests.
Import ForNewTable(const Data& data, Context& context);

// With the snapshot's columns, and vectors as long as those that it holds.
Import ForTable(const Data& data, const TableSnapshot& snapshot, Context& context);

}  // namespace lakesift
