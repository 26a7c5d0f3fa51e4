#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/row_set.h"
#include "lakesift/control.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Streams `fields` of the first `limit` of `rows`, which are stored rows, in row-id order and in
// bounded memory. `fields` may be empty and may hold RowIdField(). Throws kUnsupported for a field
// that has no Arrow type; later errors come from the reader, as ToStatus makes them. `control` is
// called by whichever thread reads.
std::shared_ptr<arrow::RecordBatchReader> ScanRows(std::shared_ptr<const TableSnapshot> snapshot,
                                                   RowSet rows, std::vector<Field> fields,
                                                   std::optional<std::int64_t> limit,
                                                   Control control);

// The same rows in the same order, for a write that reads each once. It leaves the cache alone.
void ReadRowsOnce(const TableSnapshot& snapshot, RowSet rows, std::vector<Field> fields,
                  const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& visit,
                  Context& context);

}  // namespace lakesift
