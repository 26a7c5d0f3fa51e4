#include "ingest/csv_splitter.h"

#include <algorithm>

#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/scalar_text.h"

namespace lakesift::ingest {
namespace {

constexpr CharSet kQuotedStops("\"\r\n");

// Joins the cells that `[1,2,3]` was split into when it had no quotes. The delimiters are still in
// the row's text.
void JoinUnquotedLists(CsvRow& row) {
  for (std::size_t first = 0; first < row.size(); ++first) {
    const std::string_view start = row[first];
    if (row.cells[first].quoted || !(start.starts_with('[') || start.starts_with('{')) ||
        !IsPlainNumber(Trim(start.substr(1)))) {
      continue;
    }
    std::size_t last = first + 1;
    while (last < row.size() && IsPlainNumber(row[last])) ++last;
    if (last == row.size() || row.cells[last].quoted) continue;
    const std::string_view end = row[last];
    if (!end.ends_with(start[0] == '[' ? ']' : '}') ||
        !IsPlainNumber(Trim(end.substr(0, end.size() - 1)))) {
      continue;
    }
    row.cells[first].extent.end = row.cells[last].extent.end;
    row.cells.erase(row.cells.begin() + static_cast<std::ptrdiff_t>(first) + 1,
                    row.cells.begin() + static_cast<std::ptrdiff_t>(last) + 1);
  }
}

}  // namespace

bool CsvRow::AllQuoted() const { return std::ranges::all_of(cells, &Cell::quoted); }

CsvSplitter::CsvSplitter(TextStream& text, char delimiter)
    : text_(text), delimiter_(delimiter), cell_ends_(std::string{delimiter, '\r', '\n'}) {}

bool CsvSplitter::Next(CsvRow& row) {
  while (text_.Peek() != TextStream::kEnd) {
    row.text.clear();
    row.cells.clear();
    row.line = text_.line();
    bool blank = true;
    do {
      text_.CheckRowSize(row.size() * sizeof(CsvRow::Cell));
      SkipPadding();
      if (text_.Skip('"')) {
        ReadQuoted(row);
      } else {
        ReadPlain(row, row.text.size());
      }
      blank = blank && row[row.size() - 1].empty();
      row.text += delimiter_;
    } while (text_.Skip(delimiter_));
    text_.SkipLine();
    if (blank) continue;
    JoinUnquotedLists(row);
    return true;
  }
  return false;
}

void CsvSplitter::SkipPadding() {
  while (text_.Peek() != delimiter_ && (text_.Peek() == ' ' || text_.Peek() == '\t')) text_.Get();
}

void CsvSplitter::ReadPlain(CsvRow& row, std::size_t begin) {
  text_.AppendUntil(cell_ends_, row.text);
  while (row.text.size() > begin && IsSpace(row.text.back())) row.text.pop_back();
  row.cells.push_back({.extent = {begin, row.text.size()}});
}

void CsvSplitter::ReadQuoted(CsvRow& row) {
  const std::size_t begin = row.text.size();
  const std::int64_t line = text_.line();
  while (true) {
    text_.AppendUntil(kQuotedStops, row.text);
    const int c = text_.Get();
    if (c == TextStream::kEnd) throw text_.FailAt(line, "a quote is never closed");
    if (c == '"' && !text_.Skip('"')) break;
    row.text += static_cast<char>(c);
  }
  const std::size_t end = row.text.size();
  std::string padding;
  while (delimiter_ != ' ' && text_.Skip(' ')) padding += ' ';
  SkipPadding();
  if (text_.Peek() == TextStream::kEnd || cell_ends_.Has(static_cast<char>(text_.Peek()))) {
    row.cells.push_back({.extent = {begin, end}, .quoted = true});
    return;
  }
  // Tab-separated files often have no quoting, so a cell may just start with a quotation.
  if (delimiter_ != '\t' || row.text.find_first_of("\t\r\n\"", begin) != std::string::npos) {
    throw text_.FailAt(line, fmt::format("text follows the closing quote of {}; write a quote "
                                         "inside a cell as two quotes",
                                         Excerpt(std::string_view(row.text).substr(begin))));
  }
  row.text.insert(begin, 1, '"');
  row.text += '"' + padding;
  ReadPlain(row, begin);
}

}  // namespace lakesift::ingest
