// The writes that a user asks for. Each either happens whole or leaves the table as it was.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "lakesift/options.h"
#include "table/table_snapshot.h"
#include "table/table_store.h"

namespace lakesift {

// The rows to write are in ToArrowField columns of the table's fields, as ingest/import.h makes
// them.

// Makes a table of `fields`, whose ids count from 0, and appends `data`. `dimensions` gives the
// lengths of the vectors in its ARRAY<FLOAT> columns, by name. `location` is
// Locate(path, options.storage). Throws kInvalidArgument if there is a table already.
std::shared_ptr<TableStore> CreateTable(const Location& location, std::vector<Field> fields,
                                        const std::map<std::string, std::int64_t>& dimensions,
                                        arrow::RecordBatchReader& data,
                                        const CreateOptions& options, Context& context);

// These two return the new snapshot's id. When no row is added or deleted they commit nothing, and
// return the newest snapshot's id, if there is one.

// `data` has the schema of `base`, a result of store.Latest().
std::optional<std::int64_t> Append(const TableStore& store, const TableSnapshot& base,
                                   arrow::RecordBatchReader& data, Context& context);
// `choose` returns the rows to delete from a snapshot. It is called again, with a newer snapshot,
// if another commit rewrites those rows meanwhile.
std::optional<std::int64_t> DeleteRows(const TableStore& store,
                                       const std::function<RowSet(const TableSnapshot&)>& choose,
                                       Context& context);

// Adds a schema with `options` set and `unset` removed, and returns the id of the newest snapshot.
// Throws kInvalidArgument for a bad value, and for an option that may not change.
std::optional<std::int64_t> SetOptions(const TableStore& store, const OptionMap& options,
                                       Context& context,
                                       const std::vector<std::string>& unset = {});

}  // namespace lakesift
