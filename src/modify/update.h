// Sets columns of existing rows. Each file that holds one of the rows gets a new file beside it,
// with just those columns. The rows are chosen in the snapshot that the commit follows.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/context.h"
#include "modify/row_chooser.h"
#include "table/table_store.h"

namespace lakesift {

// In both, `fields` are the columns of the data, and belong to `base`. With no row to change they
// commit nothing, and return the newest snapshot's id.

// `values` must have one row.
std::optional<std::int64_t> UpdateRows(const TableStore& store, const TableSnapshot& base,
                                       std::vector<Field> fields, arrow::RecordBatchReader& values,
                                       const ChooseRows& choose, Context& context);

// `key` is among `fields`, and never NULL. Throws kInvalidArgument if a key repeats in `data`.
std::optional<std::int64_t> UpdateByKey(const TableStore& store, const TableSnapshot& base,
                                        std::vector<Field> fields, arrow::RecordBatchReader& data,
                                        const std::vector<Field>& key, Context& context);

}  // namespace lakesift
