// Reads a caller's data as rows for a table.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/context.h"
#include "ingest/import.h"
#include "ingest/key_columns.h"
#include "lakesift/input.h"
#include "table/table_snapshot.h"
#include "table/table_store.h"

namespace lakesift {

// The length of the vectors in each of the snapshot's columns, where it is known.
Dimensions VectorDimensions(const TableSnapshot& snapshot, Context& context);

// Where a `key` is given, these throw kInvalidArgument unless ResolveKey takes it, and every row of
// the data has a value in each of its columns. Later rows fail when their batch is read.

// The columns come from the data.
Import ImportForNewTable(const Data& data, Context& context,
                         const std::vector<std::string>& key = {});

struct RowsToAdd {
  std::shared_ptr<const TableSnapshot> base;  // The newest snapshot.
  Import rows;                                // With all of its columns.
};

// With data.merge_schema it may first change the schema. It also prepares for the commit.
RowsToAdd ImportToAdd(const Data& data, const TableStore& store, Context& context,
                      const std::vector<std::string>& key = {});

// Only the columns that the data has: Import::fields are those, in the table's order. No default
// takes a NULL's place, and all files must have the same columns.
Import ImportGivenColumns(const Data& data, const TableSnapshot& snapshot, Context& context,
                          const std::vector<std::string>& key = {});

// The same for one row of text, each value parsed as a CSV cell of the column's type is. Text for a
// STRING column stays as it is.
Import ImportTextValues(const TextValues& values, const TableSnapshot& snapshot, Context& context);

}  // namespace lakesift
