// Splits CSV into cells. Arrow's csv::BlockParser would change what is imported. It splits
// `a, "b,c"` at the quoted comma, takes `"a"b` for `ab` and an unclosed quote for a cell, and fails
// or skips where a row has another width, as titles and unquoted vectors do. Nor does it tell the
// line on which a row starts, which every error names.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/record.h"
#include "ingest/text_stream.h"

namespace lakesift::ingest {

struct CsvRow {
  struct Cell {
    Extent extent;  // Without its quotes or, if it has none, its padding.
    bool quoted = false;
  };

  std::size_t size() const { return cells.size(); }
  std::string_view operator[](std::size_t i) const {
    return {text.data() + cells[i].extent.begin, cells[i].extent.end - cells[i].extent.begin};
  }
  bool AllQuoted() const;

  std::string text;
  std::vector<Cell> cells;
  std::int64_t line = 0;
};

// Splits a text into rows of cells.
class CsvSplitter {
 public:
  CsvSplitter(TextStream& text, char delimiter);

  // Skips rows whose cells are all empty. False at the end.
  bool Next(CsvRow& row);

 private:
  void SkipPadding();
  void ReadPlain(CsvRow& row, std::size_t begin);
  void ReadQuoted(CsvRow& row);

  TextStream& text_;
  char delimiter_;
  CharSet cell_ends_;
};

}  // namespace lakesift::ingest
