#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/context.h"
#include "table/table_store.h"

namespace lakesift {

// As Append, and in the same commit deletes the rows that have a key of `data`. They are found in
// the snapshot that the commit follows, so racing upserts leave no key twice. No key is NULL.
std::optional<std::int64_t> Upsert(const TableStore& store, const TableSnapshot& base,
                                   arrow::RecordBatchReader& data, std::vector<Field> key,
                                   Context& context);

}  // namespace lakesift
