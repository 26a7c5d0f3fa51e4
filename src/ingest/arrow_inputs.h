// Inputs that Arrow reads for us.
#pragma once

#include "ingest/input.h"

namespace lakesift::ingest {

std::unique_ptr<Input> OpenParquet(const std::string& path);
std::unique_ptr<Input> OpenArrowFile(const std::string& path);
std::unique_ptr<Input> OpenArrowStream(const std::string& path);

// Only the first batch can be read more than once.
std::unique_ptr<Input> WrapReader(std::shared_ptr<arrow::RecordBatchReader> reader,
                                  std::string_view name);

}  // namespace lakesift::ingest
