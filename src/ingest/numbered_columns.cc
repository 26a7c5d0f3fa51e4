#include "ingest/numbered_columns.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/input_rows.h"
#include "ingest/text_formats.h"
#include "ingest/user_file.h"
#include "ingest/vector_columns.h"

namespace lakesift::ingest {
namespace {

// Above rows of integers, a shorter line that counts from 0 may well be a vector.
constexpr std::size_t kSurelyColumnNumbers = 32;

// Those that are not blank.
std::vector<std::string_view> Cells(std::string_view line, char delimiter) {
  std::vector<std::string_view> cells;
  for (const auto part : std::views::split(line, delimiter)) {
    const std::string_view cell = Trim({part.begin(), part.end()});
    if (!cell.empty()) cells.push_back(cell);
  }
  return cells;
}

// The positions of the columns 0, 1, 2 and so on, if there are several and they hold numbers.
Positions NumberedColumns(const arrow::FieldVector& columns) {
  Positions found;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i]->name() != std::to_string(found.size())) continue;
    if (!arrow::is_numeric(columns[i]->type()->id())) return {};
    found.push_back(i);
  }
  return found.size() > 1 ? found : Positions();
}

// Whether the options name a vector column that the input has, or they or the table know one of
// the numbered columns.
bool AreNamed(const Input& input, const Positions& numbered, const ImportOptions& options) {
  const std::vector<Field> columns = NamesOf(input.columns);
  const auto is_column = [&](std::string_view name) { return FindName(name, columns) != nullptr; };
  if (std::ranges::any_of(Cells(options.vector_column, ','), is_column)) return true;
  return std::ranges::any_of(numbered, [&](std::size_t i) {
    const std::string& name = input.columns[i]->name();
    return options.types.contains(name) ||
           (options.table != nullptr && FindName(name, options.table->fields) != nullptr);
  });
}

// Whether the first rows have an integer that float32 would round, which is more likely a key.
bool HasLargeIntegers(const Input& input, const Positions& numbered) {
  const Field field{.type = {.kind = TypeKind::kBigInt}};
  Positions integers = numbered;
  std::erase_if(integers,
                [&](std::size_t i) { return !arrow::is_integer(input.columns[i]->type()->id()); });
  if (integers.empty()) return false;
  Targets targets(input.columns.size());
  for (const std::size_t i : integers) targets[i] = &field;
  InputRows rows(input, targets);
  const auto batch = rows.Next();
  return batch != nullptr && std::ranges::any_of(integers, [&](std::size_t i) {
           const ArrayPtr values = batch->column(static_cast<int>(i));
           return HasLargeInteger(Check(arrow::FixedSizeListArray::FromArrays(values, 1)));
         });
}

// The name of the column that the vectors fill, or nothing if they are not wanted as vectors.
std::optional<std::string> VectorName(const Input& input, const Positions& numbered,
                                      const ImportOptions& options) {
  if (AreNamed(input, numbered, options) || MayHaveVectorColumn(input) ||
      HasLargeIntegers(input, numbered)) {
    return std::nullopt;
  }
  if (!options.vector_column.empty()) return options.vector_column;
  if (options.table == nullptr) return kBareVectorColumn;
  const auto is_vector = [](const Field& field) { return field.type.is_vector(); };
  const std::vector<Field>& fields = options.table->fields;
  if (std::ranges::count_if(fields, is_vector) != 1) return kBareVectorColumn;
  return std::ranges::find_if(fields, is_vector)->name;
}

// Whether the first column of a text file is pandas's default index, which says nothing.
bool NumbersTheRows(const Input& input, Context& context) {
  const arrow::Field& first = *input.columns[0];
  if (!input.is_text || first.name() != kIndexColumn || first.type()->id() != arrow::Type::INT64) {
    return false;
  }
  const Field field{.type = {.kind = TypeKind::kBigInt}};
  Targets targets(input.columns.size());
  targets[0] = &field;
  InputRows rows(input, targets);
  for (std::int64_t next = 0; const auto batch = rows.Next();) {
    context.CheckCancelled();
    for (const auto label : static_cast<const arrow::Int64Array&>(*batch->column(0))) {
      if (label != next++) return false;
    }
  }
  return true;
}

// A row without any component has no vector.
ArrayPtr JoinComponents(const arrow::RecordBatch& batch, const Positions& positions) {
  std::vector<std::shared_ptr<arrow::DoubleArray>> components;
  for (const std::size_t i : positions) {
    components.push_back(std::static_pointer_cast<arrow::DoubleArray>(
        Check(arrow::compute::Cast(*batch.column(static_cast<int>(i)), arrow::float64()))));
  }
  const auto values = std::make_shared<arrow::DoubleBuilder>();
  arrow::ListBuilder vectors(arrow::default_memory_pool(), values);
  Check(values->Reserve(batch.num_rows() * std::ssize(components)));
  for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
    const bool present =
        std::ranges::any_of(components, [&](const auto& column) { return column->IsValid(row); });
    Check(vectors.Append(present));
    if (!present) continue;
    for (const auto& column : components) {
      column->IsValid(row) ? values->UnsafeAppend(column->Value(row)) : values->UnsafeAppendNull();
    }
  }
  return Check(vectors.Finish());
}

// Its columns are the vectors, and then `others`.
Input Joined(const Input& input, const std::string& name, const Positions& numbered,
             const Positions& others) {
  Input joined = input;
  joined.columns = {arrow::field(name, arrow::list(arrow::float64()))};
  for (const std::size_t i : others) joined.columns.push_back(input.columns[i]);
  joined.bare_vectors = others.empty();
  joined.read = [input, name, numbered, others](const Targets& targets) -> BatchSource {
    static const Field kComponent{.type = {.kind = TypeKind::kDouble}};
    Targets parts(input.columns.size());
    for (const std::size_t i : numbered) parts[i] = targets[0] != nullptr ? &kComponent : nullptr;
    for (std::size_t i = 0; i < others.size(); ++i) parts[others[i]] = targets[i + 1];
    const std::vector<int> kept(others.begin(), others.end());
    return [name, numbered, kept, next = input.read(parts)] {
      SourceBatch batch = next();
      if (batch.rows == nullptr) return batch;
      for (const std::size_t i : numbered) Check(batch.rows->column(i)->ValidateFull());
      batch.rows = Check(Check(batch.rows->SelectColumns(kept))
                             ->AddColumn(0, name, JoinComponents(*batch.rows, numbered)));
      return batch;
    };
  };
  return joined;
}

}  // namespace

bool StartsWithColumnNumbers(std::string_view text) {
  if (text.size() < 2 || std::string_view(",;\t").find(text[1]) == std::string_view::npos) {
    return false;
  }
  const std::string_view header = FirstLine(text);
  const std::vector<std::string_view> names = Cells(header, text[1]);
  const std::size_t count = names.size();
  for (std::size_t i = 0; i < count; ++i) {
    if (names[i] != std::to_string(i)) return false;
  }
  if (count < 2) return false;
  if (count >= kSurelyColumnNumbers) return true;
  const std::string_view rows = Trim(text.substr(header.size()));
  // Two lines of two numbers are more likely typed by hand.
  if (rows.empty() || (count == 2 && FirstLine(rows) == rows)) return false;
  // What writes 1.0 or 1,0 in each cell of the next line has not written a vector as 0,1,2.
  return std::ranges::all_of(Cells(FirstLine(rows), text[1]), [](std::string_view cell) {
    return cell.find_first_of(".,e") != std::string_view::npos;
  });
}

Input JoinNumberedColumns(Input input, const ImportOptions& options, Context& context) {
  const Positions numbered = NumberedColumns(input.columns);
  const std::optional<std::string> name =
      numbered.empty() ? std::nullopt : VectorName(input, numbered, options);
  if (!name) return input;
  Positions others;
  for (std::size_t i = 0; i < input.columns.size(); ++i) {
    if (!std::ranges::binary_search(numbered, i)) others.push_back(i);
  }
  const bool table_has_index =
      options.table != nullptr && FindName(kIndexColumn, options.table->fields) != nullptr;
  if (others == Positions{0} && !table_has_index && NumbersTheRows(input, context)) others.clear();
  context.Inform(fmt::format("{}: the columns 0 to {} are taken as one vector", input.name,
                             numbered.size() - 1));
  return Joined(input, *name, numbered, others);
}

}  // namespace lakesift::ingest
