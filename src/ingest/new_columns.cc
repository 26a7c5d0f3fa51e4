#include <arrow/type.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/column_names.h"
#include "ingest/given_columns.h"
#include "ingest/new_fields.h"
#include "ingest/table_columns.h"
#include "ingest/vector_columns.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;

arrow::FieldVector WidestColumns(std::span<const Input> inputs) {
  arrow::FieldVector columns = inputs[0].columns;
  for (const Input& input : inputs.subspan(1)) {
    for (auto& column : columns) {
      const auto find = [&](const auto& same) {
        return std::ranges::find_if(input.columns,
                                    [&](const auto& c) { return same(c->name(), column->name()); });
      };
      auto later = find(std::equal_to<>());
      if (later == input.columns.end()) later = find(EqualsIgnoreCase);
      column =
          later == input.columns.end() ? column->WithNullable(true) : WiderColumn(column, **later);
    }
  }
  return columns;
}

// The columns that the first input lacks. An input that shares none with it is not part of the same
// table, and the first may well be the stray one, such as a README in a folder.
std::vector<GivenColumn> LaterColumns(std::span<const Input> inputs) {
  if (inputs[0].bare_vectors) return {};
  const Schema first{.fields = NamesOf(inputs[0].columns)};
  const auto is_shared = [&](const auto& column) {
    return FindName(column->name(), first.fields) != nullptr;
  };
  for (const Input& input : inputs.subspan(1)) {
    const auto own = std::span(input.columns).first(input.columns.size() - input.folder_keys);
    if (input.bare_vectors || own.empty() || std::ranges::any_of(own, is_shared)) continue;
    throw InvalidArgument(
        "{}: it shares no column with the first file, {}; to import only some files, give a glob "
        "such as '*.parquet'",
        input.name, inputs[0].name);
  }
  std::vector<GivenColumn> later = GivenColumns(inputs, first);
  std::erase_if(later, [&](const GivenColumn& column) { return is_shared(column.field); });
  return later;
}

// The first input that has rows and the same columns as inputs[0], else inputs[0]. Spark and
// Hadoop jobs leave empty part files.
const Input& SampleOf(std::span<const Input> inputs) {
  const auto name = [](const auto& column) { return column->name(); };
  const auto found = std::ranges::find_if(inputs, [&](const Input& input) {
    return input.rows != 0 && std::ranges::equal(input.columns, inputs[0].columns, {}, name, name);
  });
  return found == inputs.end() ? inputs[0] : *found;
}

void NameBareVectors(arrow::FieldVector& columns, const std::string& vector_column) {
  columns[0] = arrow::field(vector_column.empty() ? kBareVectorColumn : vector_column,
                            arrow::list(arrow::float32()));
  columns.insert(columns.begin(), arrow::field(kIdColumn, arrow::int64()));
}

Positions VectorsOf(arrow::FieldVector columns, const Input& sample, std::string_view vector_column,
                    const DeclaredTypes& declared) {
  if (sample.bare_vectors) return {1};
  Positions named = FindNamedColumns(sample, vector_column);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const DeclaredType* given = FindDeclared(declared, columns[i]->name());
    if (given == nullptr) continue;
    if (given->type.is_vector()) named.push_back(i);
    columns[i] = arrow::field("", arrow::null());  // It is no longer a candidate.
  }
  return FindVectorColumns(columns, sample, std::move(named), LargeIntegers::kRefuse);
}

void ReportVectorColumns(const std::vector<Field>& fields, const std::string& source,
                         Context& context) {
  std::vector<std::string> names;
  for (const Field& field : fields) {
    if (field.type.is_vector()) names.push_back(Excerpt(field.name));
  }
  if (!names.empty()) {
    context.Inform(fmt::format("the vector {} {}", names.size() > 1 ? "columns are" : "column is",
                               fmt::join(names, " and ")));
    return;
  }
  for (const Field& field : fields) {
    names.push_back(fmt::format("{} {}", Excerpt(field.name), field.type.ToString()));
  }
  context.Warn(
      fmt::format("{} has no vector column, so the table cannot be searched by vector. Its columns "
                  "are {}. If one holds "
                  "lists of numbers, name it with vector_column (--vector-column)",
                  source, fmt::join(names, ", ")));
}

}  // namespace

TableColumns NewColumns(std::span<const Input> inputs, const ImportOptions& options,
                        Context& context) try {
  const Input& sample = SampleOf(inputs);
  arrow::FieldVector columns = WidestColumns(inputs);
  if (sample.bare_vectors) NameBareVectors(columns, options.vector_column);
  const arrow::FieldVector first_columns = columns;
  const std::vector<GivenColumn> later = LaterColumns(inputs);
  for (const GivenColumn& column : later) columns.push_back(column.field);
  TableColumns table{.declared = ParseDeclaredTypes(options.types, NamesOf(columns))};
  if (sample.rows == 0 && table.declared.empty() &&
      std::ranges::all_of(columns, [](const auto& c) { return c->type()->id() == Type::NA; })) {
    throw BadValue("there are no rows to learn a new table's types from");
  }
  if (columns.empty()) throw BadValue("there are no columns");
  CheckNames(columns);
  Positions vectors = VectorsOf(first_columns, sample, options.vector_column, table.declared);
  for (std::size_t i = 0; i < later.size(); ++i) {
    if (HoldsVectors(later[i], table.declared, {})) vectors.push_back(first_columns.size() + i);
  }
  int next_id = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    try {
      AddField(table, *columns[i], std::ranges::count(vectors, i) > 0, next_id);
    } catch (const BadValue& bad) {
      const Input& source =
          i < first_columns.size() ? sample : *later[i - first_columns.size()].sample;
      throw InvalidArgument("{}, column \"{}\": {}", source.name, columns[i]->name(), bad.what());
    }
  }
  for (const auto& column : columns) ReportStandInType(table, *column, context);
  ReportVectorColumns(table.fields, sample.name, context);
  return table;
} catch (const BadValue& bad) {
  throw InvalidArgument("{}: {}", inputs[0].name, bad.what());
}

}  // namespace lakesift::ingest
