#include "row_printer.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "lakesift/table.h"
#include "parquet_output.h"
#include "terminal.h"
#include "value_text.h"

namespace lakesift::cli {
namespace {

// Output is written in pieces of this size, which is a Linux pipe's default capacity.
constexpr std::size_t kFlushBytes = 65'536;
// Without --full, a table's cells are cut to this many terminal columns.
constexpr std::size_t kCellWidth = 48;
// A table's columns are sized by this many rows, and widen later if they must.
constexpr std::size_t kMeasuredRows = 1000;

// Each layout appends its header, rows and end to `out`.

class JsonLines {
 public:
  explicit JsonLines(const arrow::Schema& schema) : names_(schema.field_names()) {}

  void Row(std::string& out, const arrow::ArrayVector& columns, std::int64_t row) const {
    out += '{';
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (i > 0) out += ',';
      AppendJsonString(out, names_[i]);
      out += ':';
      AppendJson(out, *columns[i], row);
    }
    out += "}\n";
  }

  void End(std::string& /*out*/) const {}

 private:
  std::vector<std::string> names_;
};

// RFC 4180, with NULL as an empty field and the empty string as "".
class Csv {
 public:
  Csv(std::string& out, const arrow::Schema& schema, bool raw) : raw_(raw) {
    for (int i = 0; i < schema.num_fields(); ++i) {
      if (i > 0) out += ',';
      AppendField(out, schema.field(i)->name(), /*is_text=*/true);
    }
    out += '\n';
  }

  void Row(std::string& out, const arrow::ArrayVector& columns, std::int64_t row) const {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (i > 0) out += ',';
      const arrow::Array& column = *columns[i];
      if (column.IsNull(row)) continue;
      AppendField(out, ValueText(column, row), column.type_id() == arrow::Type::STRING);
    }
    out += '\n';
  }

  void End(std::string& /*out*/) const {}

 private:
  static bool LooksLikeFormula(std::string_view text) {
    // In East Asian locales the full-width signs start one too.
    static constexpr std::string_view kStarts[] = {"=",  "+",      "-",      "@",      "\t",
                                                   "\r", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
    text.remove_prefix(std::min(text.find_first_not_of(" \n"), text.size()));
    return std::ranges::any_of(kStarts, [&](auto start) { return text.starts_with(start); });
  }

  void AppendField(std::string& out, std::string text, bool is_text) const {
    if (is_text && !raw_ && LooksLikeFormula(text)) text.insert(0, "'");
    if (to_terminal_) text = Printable(text);
    // Some spreadsheets split at semicolons or tabs, which would start a cell that is not guarded.
    if (!text.empty() && text.find_first_of(",;\t\"\r\n") == std::string::npos) {
      out += text;
      return;
    }
    out += '"';
    for (const char c : text) out.append(c == '"' ? 2 : 1, c);
    out += '"';
  }

  bool raw_;
  bool to_terminal_ = OutputIsTerminal();
};

class AlignedTable {
 public:
  AlignedTable(const arrow::Schema& schema, bool full) : full_(full) {
    Cells header;
    for (const auto& field : schema.fields()) {
      const arrow::Type::type type = field->type()->id();
      columns_.push_back({.is_number = arrow::is_numeric(type) || arrow::is_decimal(type)});
      header.push_back(Shown(field->name()));
    }
    Add(std::move(header));
  }

  void Row(std::string& out, const arrow::ArrayVector& columns, std::int64_t row) {
    Cells cells;
    for (const auto& column : columns) {
      cells.push_back(column->IsNull(row) ? "NULL" : Shown(ValueText(*column, row)));
    }
    Add(std::move(cells));
    if (waiting_.size() > kMeasuredRows) End(out);
  }

  void End(std::string& out) {
    for (const Cells& cells : waiting_) {
      AppendLine(out, cells);
      if (!std::exchange(has_rule_, true)) AppendRule(out);
    }
    waiting_.clear();
  }

 private:
  using Cells = std::vector<std::string>;

  struct Column {
    bool is_number = false;
    std::size_t width = 0;
  };

  std::string Shown(std::string_view text) const {
    return full_ ? Printable(text) : CutToWidth(Printable(text), kCellWidth);
  }

  void Add(Cells cells) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      columns_[i].width = std::max(columns_[i].width, DisplayWidth(cells[i]));
    }
    waiting_.push_back(std::move(cells));
  }

  void AppendLine(std::string& out, const Cells& cells) const {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::size_t padding = columns_[i].width - DisplayWidth(cells[i]);
      if (i > 0) out += "  ";
      if (columns_[i].is_number) out.append(padding, ' ');
      out += cells[i];
      if (!columns_[i].is_number && i + 1 < cells.size()) out.append(padding, ' ');
    }
    out += '\n';
  }

  void AppendRule(std::string& out) const {
    Cells dashes;
    for (const Column& column : columns_) dashes.emplace_back(column.width, '-');
    AppendLine(out, dashes);
  }

  bool full_;
  bool has_rule_ = false;
  std::vector<Column> columns_;
  std::vector<Cells> waiting_;
};

template <typename Layout>
void Stream(arrow::RecordBatchReader& rows, Layout&& layout, std::string& out) {
  while (const auto batch = ReadBatch(rows)) {
    const arrow::ArrayVector& columns = batch->columns();
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      layout.Row(out, columns, row);
      if (out.size() >= kFlushBytes) {
        Print(out);
        out.clear();
      }
    }
  }
  layout.End(out);
  Print(out);
}

}  // namespace

void PrintRows(arrow::RecordBatchReader& rows, const OutputOptions& options) {
  const auto schema = rows.schema();
  std::string out;
  switch (options.format) {
    case Format::kTable:
      Stream(rows, AlignedTable(*schema, options.full), out);
      break;
    case Format::kCsv:
      Stream(rows, Csv(out, *schema, options.raw), out);
      break;
    case Format::kJsonLines:
      Stream(rows, JsonLines(*schema), out);
      break;
    case Format::kParquet:
      PrintParquet(rows);
      break;
  }
}

}  // namespace lakesift::cli
