// A column that a user describes by its name and type, with no data.
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/new_fields.h"
#include "ingest/table_columns.h"
#include "ingest/vector_columns.h"

namespace lakesift::ingest {
namespace {

// The caller judges the name, which may be a path.
TableColumns OneColumn(std::string_view name, const std::shared_ptr<arrow::DataType>& type,
                       TableColumns table, bool is_vector) {
  int next_id = kFirstUnassignedId;
  AddField(table, arrow::Field("", type), is_vector, next_id);
  table.fields[0].name = name;
  if (!table.dimensions.empty()) table.dimensions = {{std::string(name), table.dimensions.at("")}};
  return table;
}

}  // namespace

TableColumns ColumnOfType(std::string_view name, std::string_view type) try {
  constexpr std::string_view kNotNull = " not null";
  type = Trim(type);
  const bool nullable = !AsciiLower(type).ends_with(kNotNull);
  if (!nullable) type.remove_suffix(kNotNull.size());
  const DeclaredType declared = ParseDeclaredType(type);
  TableColumns table =
      OneColumn(name, arrow::null(), {.declared = {{"", declared}}}, declared.type.is_vector());
  table.fields[0].type.nullable = nullable;
  return table;
} catch (const BadValue& bad) {
  throw InvalidArgument("column \"{}\": {}", name, bad.what());
}

TableColumns ColumnOfType(std::string_view name, const std::shared_ptr<arrow::DataType>& type,
                          bool name_tells_vectors) try {
  if (type == nullptr) throw BadValue("the type is null");
  if (HoldsNothing(*type)) throw BadValue("Paimon has no type for {}", type->ToString());
  const Input no_rows{.columns = {arrow::field(std::string(name_tells_vectors ? name : ""), type)},
                      .read = [](const Targets&) { return [] { return SourceBatch(); }; }};
  return OneColumn(name, type, {}, IsFurtherVectorColumn(no_rows, 0));
} catch (const BadValue& bad) {
  throw InvalidArgument("column \"{}\": {}", name, bad.what());
}

}  // namespace lakesift::ingest
