#include "ingest/given_columns.h"

#include <arrow/type.h>

#include <ranges>

#include "base/text.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/new_fields.h"
#include "ingest/vector_columns.h"

namespace lakesift::ingest {

std::vector<GivenColumn> GivenColumns(std::span<const Input> inputs, const Schema& table) {
  std::vector<GivenColumn> given;
  std::vector<Field> names;
  for (const Input& input : inputs) {
    for (std::size_t i = input.bare_vectors ? 1 : 0; i < input.columns.size(); ++i) {
      const std::shared_ptr<arrow::Field>& column = input.columns[i];
      const Field* held = FindName(column->name(), table.fields);
      const std::string& name = held != nullptr ? held->name : column->name();
      const Field* seen = FindName(name, names);
      if (seen == nullptr || (held != nullptr && seen->name != name)) {
        names.push_back({.name = name});
        given.push_back({column->WithName(name)->WithNullable(true), &input, i});
        continue;
      }
      GivenColumn& first = given[seen - names.data()];
      if (first.sample->rows == 0 || HoldsNothing(*first.field->type())) {
        first.sample = &input;
        first.position = i;
      }
      first.field = WiderColumn(first.field, *column);
    }
  }
  return given;
}

bool HoldsVectors(const GivenColumn& column, const DeclaredTypes& declared,
                  std::string_view vector_columns) {
  const std::string& name = column.field->name();
  if (EqualsIgnoreCase(vector_columns, name)) return true;
  for (const auto named : std::views::split(vector_columns, ',')) {
    if (EqualsIgnoreCase(Trim({named.begin(), named.end()}), name)) return true;
  }
  if (const DeclaredType* given = FindDeclared(declared, name)) return given->type.is_vector();
  return IsFurtherVectorColumn(*column.sample, column.position);
}

}  // namespace lakesift::ingest
