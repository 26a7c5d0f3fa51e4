#pragma once

#include <arrow/type_fwd.h>

#include <vector>

#include "base/context.h"
#include "format/manifest.h"
#include "types/schema.h"
#include "write/new_files.h"

namespace lakesift {

// Writes `data`, whose columns have the ToArrowType of the schema's, to new data files, and returns
// them as Changes::data_files. A partition's files are adjacent and keep the order of its rows.
// Memory is bounded: the rows of many small partitions wait in a temporary file.
//
// Throws kInvalidArgument or kUnsupported for an option that it cannot follow, before it writes.
// After any exception, destroying `files` removes all that was written.
std::vector<ManifestEntry> WriteDataFiles(const Schema& schema, arrow::RecordBatchReader& data,
                                          NewFiles& files, Context& context);

}  // namespace lakesift
