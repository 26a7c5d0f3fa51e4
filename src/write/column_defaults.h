// Columns' default values, which stand in for NULL in new rows, as when Java Paimon writes them.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "types/schema.h"

namespace lakesift {

// `batch` has the schema's columns and types. Throws kUnsupported, naming the column, if a row
// needs a default whose value is not certain.
std::shared_ptr<arrow::RecordBatch> FillDefaults(const Schema& schema,
                                                 const std::shared_ptr<arrow::RecordBatch>& batch);

}  // namespace lakesift
