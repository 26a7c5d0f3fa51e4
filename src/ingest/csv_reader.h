// CSV and TSV files, as spreadsheets and scripts save them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ingest/record.h"
#include "ingest/text_stream.h"

namespace lakesift::ingest {

struct CsvLayout {
  char delimiter = ',';
  std::int64_t header_line = 0;
  std::vector<std::string> names;  // Empty for a column that has none.
  bool quoted_header = false;
  // The first line above the header that is as wide and as full as a row, or 0.
  std::int64_t skipped_row_line = 0;
};

// Finds the delimiter and the header from the file's first rows.
CsvLayout FindCsvLayout(const TextFile& file);

// Both arguments must outlive the reader.
std::unique_ptr<RecordReader> MakeCsvReader(TextStream& text, const CsvLayout& layout);

}  // namespace lakesift::ingest
