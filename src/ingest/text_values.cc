// One row, given as a text for each column.
#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/errors.h"
#include "ingest/bad_value.h"
#include "ingest/column_names.h"
#include "ingest/input.h"
#include "ingest/value_parser.h"

namespace lakesift::ingest {
namespace {

Error CannotSet(std::string_view column, const std::optional<std::string>& text,
                std::string_view reason) {
  return InvalidArgument("column \"{}\" cannot be set to {}: {}", column,
                         text ? Excerpt(*text) : "NULL", reason);
}

std::shared_ptr<arrow::RecordBatch> ParseRow(const TextValues& values, const Targets& targets) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const auto& [name, text] : values) {
    const Field* target = targets[columns.size()];
    try {
      columns.push_back(target != nullptr && text ? ParseCell(*text, target->type, {})
                                                  : std::make_shared<arrow::NullArray>(1));
    } catch (const BadValue& bad) {
      throw CannotSet(name, text, bad.what());
    }
    fields.push_back(arrow::field(name, columns.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), 1, std::move(columns));
}

}  // namespace

Input WrapTextValues(const TextValues& values) {
  Input input{.name = "values", .rows = 1, .is_text = true};
  for (const auto& [name, text] : values) {
    input.columns.push_back(arrow::field(name, arrow::utf8()));
  }
  input.read = [values](const Targets& targets) -> BatchSource {
    return [row = ParseRow(values, targets)]() mutable { return SourceBatch{std::move(row)}; };
  };
  input.blame = [values, names = NamesOf(input.columns)](std::string_view column,
                                                         std::string_view reason) {
    return CannotSet(column, values.at(MatchName(column, names, "column").name), reason);
  };
  return input;
}

}  // namespace lakesift::ingest
