// Exports and imports rows as Arrow C streams.
#pragma once

#include <memory>

#include "api/c_handles.h"

namespace lakesift::c {

ArrowSchema ExportSchema(const arrow::Schema& schema);
// Unlike Arrow's own export, these keep the kind of an error and let no exception through.
ArrowArrayStream ExportStream(std::shared_ptr<arrow::RecordBatchReader> reader);
ArrowArrayStream ExportStream(std::shared_ptr<arrow::Table> table);
// Takes ownership of `stream`, even if it throws.
std::shared_ptr<arrow::RecordBatchReader> ImportStream(ArrowArrayStream& stream);

}  // namespace lakesift::c
