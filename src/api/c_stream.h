// Exports rows as Arrow C streams.
#pragma once

#include <memory>

#include "api/c_handles.h"

namespace lakesift::c {

ArrowSchema ExportSchema(const arrow::Schema& schema);
// Unlike Arrow's own export, this keeps the kind of an error and lets no exception through.
ArrowArrayStream ExportStream(std::shared_ptr<arrow::RecordBatchReader> reader);

}  // namespace lakesift::c
