// CSV and TSV files, as spreadsheets and scripts save them.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/ascii.h"
#include "base/errors.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/csv_splitter.h"
#include "ingest/list_text.h"
#include "ingest/scalar_text.h"
#include "ingest/text_formats.h"

namespace lakesift::ingest {
namespace {

// The delimiter and the header are chosen from this much of a file: enough rows to outvote a few
// titles, and few enough to be read once for each possible delimiter.
constexpr std::size_t kSampleRows = 64;
constexpr std::size_t kSampleBytes = 4 << 20;

// The line that opens or closes a Markdown code block.
bool IsFence(const CsvRow& row) { return row.size() == 1 && row[0].starts_with("```"); }

// The first rows, as one delimiter splits them.
struct Sample {
  char delimiter = ',';
  std::vector<CsvRow> rows;
  std::optional<Error> error;  // What ended the sample early.
  std::size_t width = 0;       // The commonest number of cells.
  std::size_t votes = 0;       // Rows of that width.
};

Sample TakeSample(const TextFile& file, char delimiter, bool skip_first_line) {
  Sample sample{.delimiter = delimiter};
  TextStream text(file);
  if (skip_first_line) text.SkipLine();
  CsvSplitter splitter(text, delimiter);
  std::map<std::size_t, std::size_t> widths;
  try {
    CsvRow row;
    for (std::size_t bytes = 0;
         sample.rows.size() < kSampleRows && bytes < kSampleBytes && splitter.Next(row);) {
      if (IsFence(row)) continue;
      bytes += row.text.size();
      if (!row[0].starts_with('#') || row.size() > 1) ++widths[row.size()];
      sample.rows.push_back(row);
    }
  } catch (const Error& error) {
    sample.error = error;
  }
  for (const auto& [width, votes] : widths) {
    if (votes >= sample.votes) std::tie(sample.width, sample.votes) = std::tie(width, votes);
  }
  return sample;
}

struct RowContent {
  std::size_t filled = 0;
  std::size_t numbers = 0;
  std::size_t fractions = 0;  // Of those numbers.
  std::size_t lists = 0;
};

RowContent ContentOf(const CsvRow& row) {
  RowContent content;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (row[i].empty()) continue;
    ++content.filled;
    std::optional<Number> number = ReadNumber(row[i], '.');
    if (!number) number = ReadNumber(row[i], ',');
    if (number) {
      ++content.numbers;
      if (number->fraction) ++content.fractions;
    } else if (LookAtList(row[i]) != ListLook::kNone) {
      ++content.lists;
    }
  }
  return content;
}

// Whether a row has a missing value in a column that holds vectors. Such a row is data, not a
// header.
bool LacksVector(const CsvRow& row, const CsvRow* with_vector) {
  if (with_vector == nullptr || with_vector->size() != row.size()) return false;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (IsMissing(row[i]) && LookAtList((*with_vector)[i]) != ListLook::kNone) return true;
  }
  return false;
}

// Whether a row is "0,1,2", perhaps after the empty name of the row labels.
bool HasColumnNumbers(const CsvRow& row) {
  const std::size_t first = row[0].empty() ? 1 : 0;
  std::size_t end = row.size();
  while (end > first && row[end - 1].empty()) --end;
  for (std::size_t i = first; i < end; ++i) {
    if (row[i] != std::to_string(i - first)) return false;
  }
  return end > first + 1;
}

// Among the rows above the first row of data, the one that names the most columns. Null if none.
const CsvRow* FindHeader(const Sample& sample) {
  const CsvRow* header = nullptr;
  std::tuple<bool, bool, std::size_t, bool> best;
  const auto with_vector =
      std::ranges::find_if(sample.rows, [](const CsvRow& row) { return ContentOf(row).lists > 0; });
  for (const CsvRow& row : sample.rows) {
    const RowContent content = ContentOf(row);
    const bool full = row.size() == sample.width;
    if (content.lists > 0) break;
    if (LacksVector(row, with_vector == sample.rows.end() ? nullptr : &*with_vector)) continue;
    if (content.numbers > 0) {
      if (!full || content.filled * 2 <= row.size()) continue;
      // Some names may be numbers, such as years. But one word among fractions is a labelled row of
      // data.
      const std::size_t words = content.filled - content.numbers;
      if (header == nullptr && words > (content.fractions > 0 ? 1U : 0U)) header = &row;
      // Under a row of names, 0,1,2 is data.
      const bool under_title = header == nullptr || header->size() < row.size() ||
                               (ContentOf(*header).filled == 1 && !(*header)[0].empty());
      if (under_title && HasColumnNumbers(row)) header = &row;
      break;
    }
    // The column of row labels needs no name.
    const bool labels = row.size() > 1 && row[0].empty() && content.filled + 1 == row.size();
    const std::size_t named = labels ? row.size() : content.filled;
    const std::tuple score(named > 1, full, named, !row[0].starts_with('#'));
    if (header == nullptr || score > best) {
      header = &row;
      best = score;
    }
  }
  return header;
}

// Prefers a delimiter that splits the header, and then the one that gives the most rows one width.
Sample ChooseDelimiter(const TextFile& file) {
  TextStream text(file);
  std::string_view start = text.Upcoming();
  if (start.starts_with('"')) start.remove_prefix(1);
  if (start.size() > 5 && EqualsIgnoreCase(start.substr(0, 4), "sep=") && !IsLineEnd(start[4]) &&
      IsAscii(start[4])) {
    return TakeSample(file, start[4], /*skip_first_line=*/true);
  }
  const auto score = [](const Sample& sample) {
    const CsvRow* header = FindHeader(sample);
    const bool splits = header != nullptr && header->size() > 1;
    return std::tuple(splits, splits ? sample.votes : sample.rows.size(),
                      splits ? sample.width : 0);
  };
  Sample best = TakeSample(file, ',', /*skip_first_line=*/false);
  for (const char delimiter : {'\t', ';', '|'}) {
    Sample sample = TakeSample(file, delimiter, /*skip_first_line=*/false);
    if (sample.width > 1 && score(sample) > score(best)) best = std::move(sample);
  }
  return best;
}

class CsvReader {
 public:
  CsvReader(TextStream& text, const CsvLayout& layout)
      : text_(text), layout_(layout), splitter_(text, layout.delimiter) {
    while (text_.line() < layout_.header_line && text_.Peek() != TextStream::kEnd) text_.SkipLine();
    splitter_.Next(header_);
  }

  bool operator()(Record& record) {
    do {
      if (!splitter_.Next(row_)) return false;
    } while (IsFence(row_) || IsComment() || RepeatsHeader());
    CheckWidth();
    // A file that quotes everything has no other way to write NULL than "".
    const bool keeps_empty = !layout_.quoted_header || !row_.AllQuoted();
    record.Clear();
    record.line = row_.line;
    record.nodes.push_back({.kind = NodeKind::kObject});
    for (std::size_t i = 0; i < layout_.names.size(); ++i) {
      if (layout_.names[i].empty()) continue;
      const bool quoted = row_.cells[i].quoted;
      const bool null = row_[i].empty() ? !(quoted && keeps_empty) : !quoted && row_[i] == "\\N";
      record.nodes.push_back(
          {.kind = null ? NodeKind::kNull : NodeKind::kCell, .text = row_.cells[i].extent});
    }
    std::swap(record.text, row_.text);
    Node* node = record.nodes.data();
    node->span = static_cast<std::uint32_t>(record.nodes.size());
    for (const std::string& name : layout_.names) {
      if (!name.empty()) (++node)->key = record.Store(name);
    }
    return true;
  }

 private:
  bool IsComment() const {
    return row_.size() == 1 && layout_.names.size() > 1 && row_[0].starts_with("# ");
  }

  // As in files that were joined with `cat`.
  bool RepeatsHeader() const { return row_.size() > 1 && row_.text == header_.text; }

  void CheckWidth() const {
    const std::size_t named = layout_.names.size();
    bool fits = row_.size() >= named;
    for (std::size_t i = 0; i < row_.size(); ++i) {
      if (row_[i].empty() || (i < named && !layout_.names[i].empty())) continue;
      if (i < header_.size()) {
        throw text_.FailAt(row_.line,
                           fmt::format("{} is in column {}, which has no name on line {}",
                                       Excerpt(row_[i]), i + 1, layout_.header_line));
      }
      fits = false;
    }
    if (fits) return;
    throw text_.FailAt(
        row_.line,
        fmt::format("the row has {} cells, but the header on line {} has {}; a cell that holds "
                    "{:?} or a line break needs quotes",
                    row_.size(), layout_.header_line, named, layout_.delimiter));
  }

  TextStream& text_;
  const CsvLayout& layout_;
  CsvSplitter splitter_;
  CsvRow header_;
  CsvRow row_;
};

}  // namespace

CsvLayout FindCsvLayout(const TextFile& file) {
  const std::string& path = file.path;
  const Sample sample = ChooseDelimiter(file);
  const CsvRow* header = FindHeader(sample);
  if (header == nullptr) {
    if (sample.error) throw Error(*sample.error);
    if (sample.rows.empty()) throw InvalidArgument("{} is empty", path);
    throw InvalidArgument("{}, line {}: the file has no header; add a line of column names", path,
                          sample.rows[0].line);
  }
  CsvLayout layout{.delimiter = sample.delimiter,
                   .header_line = header->line,
                   .quoted_header = header->AllQuoted()};
  const auto skipped = std::ranges::find_if(sample.rows.data(), header, [&](const CsvRow& row) {
    return row.size() == header->size() && ContentOf(row).filled > 1;
  });
  if (skipped != header) layout.skipped_row_line = skipped->line;
  std::set<std::string_view> seen;
  for (std::size_t i = 0; i < header->size(); ++i) {
    std::string_view name = Trim((*header)[i]);
    if (i == 0 && name.starts_with("# ") && !header->cells[0].quoted) name = Trim(name.substr(1));
    if (!name.empty() && !seen.insert(name).second) {
      throw InvalidArgument("{}, line {}: two columns are named {}", path, header->line,
                            Excerpt(name));
    }
    layout.names.emplace_back(name);
  }
  while (!layout.names.empty() && layout.names.back().empty()) layout.names.pop_back();
  if (layout.names.empty()) throw InvalidArgument("{} has no column names", path);
  const bool labelled = std::ranges::any_of(
      sample.rows, [&](const CsvRow& row) { return row.line > header->line && !row[0].empty(); });
  if (layout.names[0].empty() && labelled && !seen.contains(kIndexColumn)) {
    layout.names[0] = kIndexColumn;
  }
  return layout;
}

RecordReader MakeCsvReader(TextStream& text, const CsvLayout& layout) {
  return CsvReader(text, layout);
}

}  // namespace lakesift::ingest
