#pragma once

#include <arrow/type_fwd.h>

#include "arguments.h"

namespace lakesift::cli {

// Streams the rows to Print.
void PrintRows(arrow::RecordBatchReader& rows, const OutputOptions& options);

}  // namespace lakesift::cli
