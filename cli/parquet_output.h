#pragma once

#include <arrow/type_fwd.h>

namespace lakesift::cli {

// Streams the rows to Print as one Parquet file. After a failure it has no footer, so that no
// reader takes it for whole.
void PrintParquet(arrow::RecordBatchReader& rows);

}  // namespace lakesift::cli
