#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/key_columns.h"
#include "ingest/table_columns.h"
#include "types/source_types.h"

namespace lakesift::ingest {
namespace {

// What a type holds, if text would lose its meaning. Else empty.
std::string_view NonTextValues(const arrow::DataType& type) {
  if (arrow::is_numeric(type.id()) || arrow::is_decimal(type.id())) return "numbers";
  if (type.id() == arrow::Type::BOOL) return "booleans";
  if (IsListType(type)) return "lists";
  return type.num_fields() > 0 ? "objects" : "";
}

// A STRING field of the table that is given other values than text.
struct Mismatch {
  const Field* field;
  std::string name;  // With those of the rows that it is in.
  std::string_view values;
};

void FindMismatches(const Field& field, const std::string& name,
                    std::shared_ptr<arrow::DataType> given, std::vector<Mismatch>& found) {
  const DataType* type = &field.type;
  for (given = StoredType(given); type->kind == TypeKind::kArray && IsListType(*given);) {
    type = &type->children[0].type;
    given = StoredType(given->field(0)->type());
  }
  if (type->kind == TypeKind::kString && !NonTextValues(*given).empty()) {
    found.push_back({&field, name, NonTextValues(*given)});
  }
  if (type->kind != TypeKind::kRow || given->id() != arrow::Type::STRUCT) return;
  for (const auto& member : given->fields()) {
    if (const Field* child = FindName(member->name(), type->children)) {
      FindMismatches(*child, name + "." + child->name, member->type(), found);
    }
  }
}

void CheckDeclaredTypes(const DeclaredTypes& declared, const Schema& table) {
  for (const auto& [name, wanted] : declared) {
    const DataType& type = table.FindByName(name)->type;
    if (wanted.type.ToString() == type.ToString()) continue;
    if (wanted.type.is_vector() && type.is_vector()) continue;
    throw InvalidArgument(
        "types (--type): column \"{}\" of the table is {}, and an append cannot make it {}; "
        "widen_column (lakesift alter) or merge_schema (--merge-schema) can make a type wider",
        name, type.ToString(), wanted.type.ToString());
  }
}

// Text files parse into any STRING column, numbers included. Throws kInvalidArgument where the
// column is STRING only because its first import had no values, and warns where that may be so.
void CheckUntypedColumns(std::span<const Input> inputs, const DeclaredTypes& declared,
                         const ImportOptions& options, Context& context) {
  const SourceTypes source_types(*options.table);
  std::set<const Field*> warned;
  for (const Input& input : inputs) {
    for (const auto& given : input.columns) {
      const Field* column = FindName(given->name(), options.table->fields);
      if (column == nullptr || declared.contains(column->name)) continue;
      std::vector<Mismatch> mismatches;
      FindMismatches(*column, column->name, given->type(), mismatches);
      const bool is_scalar = column->type.is_scalar();
      if (mismatches.empty() || (is_scalar && options.has_values && options.has_values(*column))) {
        continue;
      }
      for (const auto& [field, name, values] : mismatches) {
        if (source_types.Of(*field) == SourceType::kNull) {
          throw InvalidArgument(
              "{0}: column \"{1}\" has {2}, but the table keeps it as text, having been made with "
              "no values in it. Drop the column, and append with merge_schema (--merge-schema) and "
              "types (--type {3}=TYPE), or add text with --type '{3}={4}'",
              input.name, name, values, column->name, column->type.ToString());
        }
        if (input.is_text && is_scalar && warned.insert(field).second) {
          context.Warn(fmt::format(
              "{}: column \"{}\" has {}, which the table keeps as text; types (--type) sets a new "
              "table's types",
              input.name, name, values));
        }
      }
    }
  }
}

const Field& FieldForBareVectors(std::span<const Field> fields, std::string_view named) {
  if (!named.empty()) return MatchName(named, fields, "vector column");
  const auto is_vector = [](const Field& field) { return field.type.is_vector(); };
  const auto count = std::ranges::count_if(fields, is_vector);
  if (count == 0) throw BadValue("the table has no vector column");
  if (count > 1) {
    throw BadValue(
        "the table has several vector columns; name one with vector_column (--vector-column)");
  }
  return *std::ranges::find_if(fields, is_vector);
}

void RefuseNewNames(std::span<const Input> inputs, const Schema& schema) {
  for (const Input& input : inputs) {
    try {
      for (std::size_t i = input.bare_vectors ? 1 : 0; i < input.columns.size(); ++i) {
        MatchName(input.columns[i]->name(), schema.fields, "column");
      }
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}: {} (merge_schema, or --merge-schema, adds new columns)",
                            input.name, bad.what());
    }
  }
}

// The table's fields that the inputs have, in the table's order.
std::vector<Field> GivenFields(std::span<const Input> inputs, const ImportOptions& options) {
  const Schema& schema = *options.table;
  const Input* first = nullptr;
  std::set<const Field*> given;
  for (const Input& input : inputs) {
    if (input.columns.empty() && input.rows == 0) continue;
    try {
      const Targets targets = MatchColumns(input, schema.fields, options.vector_column);
      const std::set<const Field*> own(targets.begin(), targets.end());
      if (first == nullptr) {
        first = &input;
        given = own;
      } else if (own != given) {
        throw BadValue("its columns are {}, but those of {} are {}",
                       ListNames(NamesOf(input.columns)), first->name,
                       ListNames(NamesOf(first->columns)));
      }
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}: {}", input.name, bad.what());
    }
  }
  if (first == nullptr) {  // No rows and no columns, which is an update of nothing.
    for (const Field& field : schema.fields) {
      if (std::ranges::count(schema.partition_keys, field.name) == 0) given.insert(&field);
    }
  }
  if (!options.key.empty()) {
    for (const Field& field : ResolveKey(schema, options.key)) {
      if (first == nullptr) given.insert(schema.FindById(field.id));
      if (given.contains(schema.FindById(field.id))) continue;
      throw InvalidArgument("{}: {}", inputs[0].name, MissingKey(field).what());
    }
  }
  std::vector<Field> fields;
  for (const Field& field : schema.fields) {
    if (given.contains(&field)) fields.push_back(field);
  }
  return fields;
}

}  // namespace

Targets MatchColumns(const Input& input, std::span<const Field> fields,
                     std::string_view vector_column) {
  arrow::FieldVector columns = input.columns;
  if (input.bare_vectors) {
    columns[0] = columns[0]->WithName(FieldForBareVectors(fields, vector_column).name);
  }
  return MatchNames(columns, fields, "column");
}

TableColumns ExistingColumns(std::span<const Input> inputs, const ImportOptions& options,
                             Context& context) {
  const Schema& schema = *options.table;
  TableColumns table{.fields = schema.fields,
                     .declared = ParseDeclaredTypes(options.types, schema.fields),
                     .source_types = SourceTypes(schema),
                     .dimensions = options.dimensions};
  if (options.columns == ImportedColumns::kGiven) {
    table.fields = GivenFields(inputs, options);
  } else {
    if (options.columns == ImportedColumns::kTable) RefuseNewNames(inputs, schema);
    // The table's writer puts a column's default in the place of a NULL.
    for (Field& field : table.fields) field.type.nullable |= field.default_value.has_value();
  }
  CheckDeclaredTypes(table.declared, schema);
  CheckUntypedColumns(inputs, table.declared, options, context);
  for (const auto& [name, declared] : table.declared) {
    if (declared.type.kind != TypeKind::kVector) continue;
    const std::int64_t length = declared.type.length;
    if (const std::int64_t held = table.dimensions.emplace(name, length).first->second;
        held != length) {
      throw InvalidArgument("types (--type): the vectors of column \"{}\" have {} values, not {}",
                            name, held, length);
    }
  }
  return table;
}

}  // namespace lakesift::ingest
