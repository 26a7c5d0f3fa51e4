// The readers of each format of text: CSV, JSON, bare vectors, and words with their vectors. Their
// arguments must outlive them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/record.h"
#include "ingest/text_stream.h"

namespace lakesift::ingest {

// What a first column without a name is called. pandas and R write their row labels there.
inline constexpr const char* kIndexColumn = "index";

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
RecordReader MakeCsvReader(TextStream& text, const CsvLayout& layout);

// Reads objects that follow one another or fill an array.
RecordReader MakeJsonReader(TextStream& text);
// Parses one value of any kind, or a list of strings as Python prints it. Throws BadValue.
Record ParseJson(std::string_view json);
// Also skips lines that start with `//`, `#` or a Markdown fence.
void SkipSpaceAndComments(TextStream& text);

bool StartsWithVector(std::string_view text);
// Gives kBareVectorColumn.
RecordReader MakeVectorReader(TextStream& text);

inline constexpr const char* kWordColumn = "word";
bool StartsWithWordVectors(std::string_view text);
// Gives kWordColumn and kBareVectorColumn.
RecordReader MakeWordVectorReader(TextStream& text);

}  // namespace lakesift::ingest
