// Rows of every type, and the files that Arrow makes of them.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "format/column_file.h"
#include "types/schema.h"

namespace lakesift::fuzz {

// Its columns are c0, c1 and so on, and their ids are their positions.
const Schema& SampleSchema();
// More rows than one word of a bitmap holds.
const std::shared_ptr<arrow::RecordBatch>& SampleRows();

// Files of the one column, in each layout and encoding that suits it.
std::vector<std::string> ParquetFilesOf(const Field& field, int rows);
// An Arrow stream, an Arrow file or a Parquet file.
enum class ArrowFormat : std::uint8_t { kStream, kFile, kParquet };
std::string WriteAs(ArrowFormat format, const std::shared_ptr<arrow::RecordBatch>& batch);

// Reads each chunk whole, and parts of it. An array of the wrong type or length is a finding.
void ReadAllRows(const ColumnFile& column, const Field& field, std::int64_t row_count,
                 Context& context);

}  // namespace lakesift::fuzz
