// Text files, which are read twice: to learn the types, and then to parse the values.
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <functional>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/input.h"
#include "ingest/numbered_columns.h"
#include "ingest/profile.h"
#include "ingest/scalar_text.h"
#include "ingest/text_formats.h"
#include "ingest/user_file.h"
#include "ingest/value_parser.h"

namespace lakesift::ingest {
namespace {

// Rows between checks for cancellation, each of which reads the clock.
constexpr std::int64_t kRowsPerPoll = 64;
// The memory that a cell is assumed to take even if it is NULL, which bounds a wide, sparse batch.
constexpr std::int64_t kMinCellBytes = 16;

enum class TextFormat : std::uint8_t { kCsv, kJson, kVectors, kWordVectors };

TextFormat DetectFormat(const TextFile& file) {
  TextStream text(file);
  if (StartsWithWordVectors(text.Upcoming())) return TextFormat::kWordVectors;
  std::string_view start = Trim(text.Upcoming());
  while (start.starts_with('#') || start.starts_with("//") || start.starts_with("```")) {
    start = Trim(start.substr(FirstLine(start).size()));
  }
  const bool in_array = start.starts_with('[');
  const std::string_view first = in_array ? Trim(start.substr(1)) : start;
  if (in_array && first.starts_with(']')) return TextFormat::kJson;
  // A first tab ends the empty name of a matrix's index.
  if (StartsWithColumnNumbers(start) || text.Upcoming().starts_with("\t0\t1"))
    return TextFormat::kCsv;
  if (StartsWithVector(start)) return TextFormat::kVectors;
  if (first.starts_with('{')) return TextFormat::kJson;
  const std::string name = AsciiLower(file.path);
  const bool named_json =
      name.ends_with(".json") || name.ends_with(".jsonl") || name.ends_with(".ndjson");
  return named_json && in_array ? TextFormat::kJson : TextFormat::kCsv;
}

Spelling GivenSpelling(const ImportOptions& options) {
  Spelling spelling;
  if (options.decimal == "." || options.decimal == ",") {
    spelling.decimal = options.decimal[0];
  } else if (!options.decimal.empty()) {
    throw InvalidArgument(R"(the decimal mark must be "." or ",", not "{}")", options.decimal);
  }
  if (options.date_order == "dmy" || options.date_order == "mdy") {
    spelling.day_first = options.date_order == "dmy";
  } else if (!options.date_order.empty()) {
    throw InvalidArgument(R"(the date order must be "dmy" or "mdy", not "{}")", options.date_order);
  }
  return spelling;
}

// Whether a CSV row has no vector, and words only where all other rows have numbers: a line of
// units under the header, or the "Total" of a last line.
bool IsAnnotation(const Record& row, const Profile& profile, bool last) {
  bool lacks_vector = false;
  bool labelled = false;
  for (const Node& cell : Children{row.root()}) {
    const Profile& column = profile.Member(row.View(cell.key));
    const std::string_view text = row.View(cell.text);
    if (IsMissing(text)) {
      lacks_vector = lacks_vector || column.holds_lists();
    } else if (last) {
      labelled = labelled || IsAnyOf(text, {"total", "totals", "grand total"});
    } else if (ReadNumber(text, '.') || ReadNumber(text, ',') || column.numbers() == 0 ||
               column.numbers() + 1 != column.values()) {
      return false;
    } else {
      labelled = true;
    }
  }
  return lacks_vector && labelled;
}

// A text file, with the layout and the column types that a first pass over it found.
class ProfiledText {
 public:
  ProfiledText(const std::string& path, const ImportOptions& options, Context& context)
      : file_{path, options.encoding},
        format_(DetectFormat(file_)),
        spelling_(GivenSpelling(options)),
        needs_every_column_(options.columns == ImportedColumns::kGiven &&
                            format_ == TextFormat::kJson),
        context_(context) {
    if (format_ == TextFormat::kCsv) layout_ = FindCsvLayout(file_);
    if (layout_.skipped_row_line > 0) {
      context.Warn(fmt::format("{}: line {} is taken as the header, so line {} is skipped", path,
                               layout_.header_line, layout_.skipped_row_line));
    }
    spelling_.delimiter = format_ == TextFormat::kCsv ? layout_.delimiter : '\0';
    ProfileColumns();
    for (const Profile& column : profile_.members()) {
      if (!arrow::is_numeric(column.Type(spelling_)->id())) continue;
      if (column.decimal() == '.') spelling_.has_decimal_points = true;
      if (column.decimal() == ',') spelling_.has_decimal_commas = true;
    }
    for (const Profile& column : profile_.members()) {
      columns_.push_back(arrow::field(column.name(), TypeOf(column)));
    }
    if (rows_ == 1 && options.table == nullptr) RefuseWrappedTable();
  }

  static Input ToInput(const std::shared_ptr<const ProfiledText>& text);

 private:
  class Source;

  std::shared_ptr<arrow::DataType> TypeOf(const Profile& column) const {
    if (format_ == TextFormat::kCsv || format_ == TextFormat::kJson) return column.Type(spelling_);
    return column.name() == kWordColumn ? arrow::utf8() : arrow::list(arrow::float32());
  }

  RecordReader MakeReader(TextStream& text) const {
    if (format_ == TextFormat::kWordVectors) return MakeWordVectorReader(text);
    if (format_ == TextFormat::kCsv) return MakeCsvReader(text, layout_);
    return format_ == TextFormat::kJson ? MakeJsonReader(text) : MakeVectorReader(text);
  }

  void ProfileColumns() {
    TextStream text(file_);
    const RecordReader read_next = MakeReader(text);
    const std::string stage = "reading " + file_.path.substr(file_.path.rfind('/') + 1);
    Record record{.line = layout_.header_line};
    Record first;
    std::int64_t reported = -1;
    try {
      for (const std::string& column : layout_.names) {
        if (!column.empty()) profile_.AddMember(column, 0);
      }
      for (; read_next(record); ++rows_) {
        profile_.Add(record, record.root(), spelling_);
        if (rows_ == 0) first = record;
        if (rows_ % kRowsPerPoll != 0) continue;
        context_.CheckCancelled();
        if (std::exchange(reported, text.bytes_read()) != text.bytes_read()) {
          context_.ReportProgress(stage, reported, text.size());
        }
      }
    } catch (const BadValue& bad) {
      throw text.FailAt(record.line, bad.what());
    }
    context_.ReportProgress(stage, text.size(), text.size());
    if (format_ != TextFormat::kCsv || rows_ < 2) return;
    if (IsAnnotation(first, profile_, /*last=*/false)) {
      throw text.FailAt(first.line, "this looks like a row of units, not of data; remove it");
    }
    if (IsAnnotation(record, profile_, /*last=*/true)) {
      throw text.FailAt(record.line, "this looks like a row of totals, not of data; remove it");
    }
  }

  // One object such as {"data": [...]}, or {"id": [...], "v": [...]}, is a table and not a row.
  void RefuseWrappedTable() const {
    const auto is_vector = [](const auto& column) {
      return column->type()->Equals(arrow::list(arrow::float64()));
    };
    const auto is_table = [](const auto& column) {
      return std::ranges::any_of(column->type()->fields(),
                                 [](const auto& part) { return part->type()->num_fields() > 0; });
    };
    const auto table = std::ranges::find_if(columns_, is_table);
    if (table == columns_.end() || std::ranges::any_of(columns_, is_vector)) return;
    // {"id": 1, "v": [[1, 2]]} is a row, whose vector is a matrix of one row.
    const auto is_list = [](const auto& column) {
      return column->type()->id() == arrow::Type::LIST;
    };
    const Profile& items = profile_.Member((*table)->name()).Element();
    if (items.values() == 1 && items.holds_lists() &&
        std::ranges::count_if(columns_, is_list) == 1) {
      return;
    }
    throw InvalidArgument(
        "{} is one JSON object with many rows under {}; write an object for each row, as pandas "
        "does with orient=\"records\"",
        file_.path, Excerpt((*table)->name()));
  }

  TextFile file_;
  TextFormat format_;
  CsvLayout layout_;
  Spelling spelling_;
  // In an update, a missing key could mean to clear the value or to keep it.
  bool needs_every_column_;
  Profile profile_;
  arrow::FieldVector columns_;
  std::int64_t rows_ = 0;
  Context& context_;
};

class ProfiledText::Source {
 public:
  Source(const ProfiledText& input, const Targets& targets)
      : input_(input),
        path_(input.file_.path),
        targets_(targets),
        text_(input.file_),
        read_next_(input.MakeReader(text_)),
        parser_(input.spelling_) {
    arrow::FieldVector fields;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const auto type = targets[i] != nullptr ? ToArrowType(targets[i]->type) : arrow::null();
      fields.push_back(input.columns_[i]->WithType(type));
      builders_.push_back(Check(arrow::MakeBuilder(type), path_));
    }
    schema_ = arrow::schema(fields);
  }

  SourceBatch Next() {
    lines_.clear();
    const std::int64_t max_rows = RowsPerBatch(std::ssize(builders_) * kMinCellBytes);
    for (std::int64_t bytes = 0;
         bytes < kBatchBytes && std::ssize(lines_) < max_rows && read_next_(record_); ++row_) {
      if (row_ % kRowsPerPoll == 0) input_.context_.CheckCancelled();
      bytes += std::ssize(record_.text) + std::ssize(record_.nodes);
      lines_.push_back(record_.line);
      AppendRecord();
    }
    if (lines_.empty()) {
      if (row_ != input_.rows_) throw Changed();
      return {};
    }
    arrow::ArrayVector arrays;
    for (const auto& builder : builders_) arrays.push_back(Check(builder->Finish(), path_));
    return {arrow::RecordBatch::Make(schema_, std::ssize(lines_), std::move(arrays)), lines_};
  }

 private:
  Error Changed() const { return InvalidArgument("{} changed while it was being read", path_); }

  void AppendRecord() {
    std::size_t guess = 0;
    for (const Node& node : Children{record_.root()}) {
      const std::optional<std::size_t> i =
          input_.profile_.FindMember(record_.View(node.key), guess);
      if (!i || builders_[*i]->length() == std::ssize(lines_)) throw Changed();
      guess = *i + 1;
      if (targets_[*i] == nullptr) continue;
      const Profile& profile = input_.profile_.members()[*i];
      try {
        parser_.Append(record_, node, {targets_[*i]->type, profile, *builders_[*i]});
      } catch (const BadValue& bad) {
        throw BadRow(path_, record_.line, row_, profile.name(), bad.what());
      }
    }
    for (std::size_t i = 0; i < builders_.size(); ++i) {
      if (builders_[i]->length() == std::ssize(lines_)) continue;
      if (input_.needs_every_column_ && targets_[i] != nullptr) {
        throw BadRow(path_, record_.line, row_, targets_[i]->name,
                     "other rows have it, and an update sets the same columns in all; give null to "
                     "clear it, or update these rows separately");
      }
      Check(builders_[i]->AppendNull(), path_);
    }
  }

  const ProfiledText& input_;
  const std::string& path_;
  Targets targets_;
  TextStream text_;
  RecordReader read_next_;
  ValueParser parser_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders_;
  Record record_;
  std::vector<std::int64_t> lines_;
  std::int64_t row_ = 0;
};

Input ProfiledText::ToInput(const std::shared_ptr<const ProfiledText>& text) {
  return {.name = text->file_.path,
          .columns = text->columns_,
          .rows = text->rows_,
          .bare_vectors = text->format_ == TextFormat::kVectors,
          .is_text = true,
          .read = [text](const Targets& targets) {
            return std::bind_front(&Source::Next, std::make_shared<Source>(*text, targets));
          }};
}

}  // namespace

Input OpenText(const std::string& path, const ImportOptions& options, Context& context) {
  return ProfiledText::ToInput(std::make_shared<ProfiledText>(path, options, context));
}

}  // namespace lakesift::ingest
