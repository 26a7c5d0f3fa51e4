// Extends a table's columns to those of the data that is appended to it.
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/input_rows.h"
#include "ingest/new_fields.h"
#include "ingest/table_columns.h"
#include "ingest/vector_columns.h"
#include "types/widening.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;
using TypePtr = std::shared_ptr<arrow::DataType>;

// A column of the data.
struct GivenColumn {
  std::shared_ptr<arrow::Field> field;  // In a type that holds every input's values.
  const Input* sample;                  // One that has the column, and if possible values in it.
  std::size_t position;                 // In the sample.
};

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
      if (first.sample->rows == 0 || first.field->type()->id() == Type::NA) {
        first.sample = &input;
        first.position = i;
      }
      first.field = WiderColumn(first.field, *column);
    }
  }
  return given;
}

// Calls `visit(type, given)` for a table's type and then its parts, with the data's type for each.
template <typename Visit>
void VisitParts(DataType& type, const TypePtr& encoded, const Visit& visit) {
  const TypePtr given = StoredType(encoded);
  visit(type, given);
  if (type.kind == TypeKind::kArray && IsListType(*given)) {
    VisitParts(type.children[0].type, given->field(0)->type(), visit);
  } else if (type.kind == TypeKind::kMap && given->id() == Type::MAP) {
    VisitParts(type.children[1].type, static_cast<const arrow::MapType&>(*given).item_type(),
               visit);
  }
  if (given->id() != Type::STRUCT) return;
  for (const auto& member : given->fields()) {
    if (type.kind == TypeKind::kMap) VisitParts(type.children[1].type, member->type(), visit);
    if (type.kind != TypeKind::kRow) continue;
    const Field* own = FindName(member->name(), type.children);
    if (own == nullptr || own->id < 0) continue;
    VisitParts(type.children[own - type.children.data()].type, member->type(), visit);
  }
}

// The data's own type, if that is wider than the table's scalar type.
std::optional<DataType> WiderType(const DataType& held, const TypePtr& given, bool is_text) {
  if (!held.is_scalar() || given->id() == Type::NA) return std::nullopt;
  DataType own{.kind = TypeKind::kString};
  try {
    if (!is_text || held.kind != TypeKind::kString) own = PaimonType(given);
  } catch (const BadValue&) {
    return std::nullopt;  // Conversion says why it does not fit.
  }
  if (IsTimestamp(own.kind) && held.precision <= kMaxWidenedPrecision) {
    own.precision = std::min(own.precision, kMaxWidenedPrecision);
  }
  own.nullable = held.nullable;
  return IsWidening(held, own) ? std::optional(own) : std::nullopt;
}

// Whether all of a column's text is parsed as the field's type.
bool TextFits(const Input& input, std::size_t position, Field field) {
  field.type.nullable = true;
  Targets targets(input.columns.size());
  targets[position] = &field;
  try {
    InputRows rows(input, targets);
    while (const auto batch = rows.Next()) {
      ConvertValues(batch->column(static_cast<int>(position)), field.type);
      if (input.IsFolderKey(position)) break;
    }
    return true;
  } catch (const BadValue&) {
    return false;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidArgument) throw;
    return false;
  }
}

// Text has no type of its own, so it widens only the parts that its values do not fit.
void WidenFor(Field& field, const Input& input, std::size_t position) {
  const bool is_text = input.is_text || input.IsFolderKey(position);
  std::vector<std::pair<DataType*, DataType>> parts;  // Each with the type that it does not have.
  VisitParts(field.type, input.columns[position]->type(), [&](DataType& type, const TypePtr& own) {
    std::optional<DataType> wider = WiderType(type, own, is_text);
    if (!wider) return;
    const auto part = std::ranges::find(parts, &type, [](const auto& p) { return p.first; });
    if (part == parts.end()) {
      parts.emplace_back(&type, *std::move(wider));
    } else if (IsWidening(part->second, *wider)) {
      part->second = *std::move(wider);
    }
  });
  if (parts.empty() || (is_text && TextFits(input, position, field))) return;
  for (auto& [type, other] : parts) std::swap(*type, other);
  if (!is_text || parts.size() == 1) return;
  for (auto& [type, other] : parts) {
    std::swap(*type, other);
    if (!TextFits(input, position, field)) std::swap(*type, other);
  }
}

// Takes what is wider from a type that the user set. Any other difference is reported later.
void WidenToDeclared(DataType& type, const DataType& declared) {
  if (IsWidening(type, declared)) {
    const bool nullable = type.nullable;
    type = declared;
    type.nullable = nullable;
  }
  if (type.kind != declared.kind || type.children.size() != declared.children.size()) return;
  for (std::size_t i = type.kind == TypeKind::kMap ? 1 : 0; i < type.children.size(); ++i) {
    WidenToDeclared(type.children[i].type, declared.children[i].type);
  }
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

void AddWhatIsMissing(TableColumns& table, std::span<const GivenColumn> given,
                      const ImportOptions& options, Context& context) {
  int next_id = kFirstUnassignedId;
  const auto add_members = [&](DataType& type, const TypePtr& own) {
    if (type.kind != TypeKind::kRow || own->id() != Type::STRUCT) return;
    for (const auto& member : own->fields()) {
      if (FindName(member->name(), type.children) != nullptr) continue;
      AddMember(type, *member, table.source_types, next_id);
    }
  };
  for (const GivenColumn& column : given) {
    const arrow::Field& field = *column.field;
    try {
      const auto held = std::ranges::find(table.fields, field.name(), &Field::name);
      if (held != table.fields.end()) {
        VisitParts(held->type, field.type(), add_members);
        continue;
      }
      CheckNames({column.field});
      AddField(table, field, HoldsVectors(column, table.declared, options.vector_column), next_id);
      ReportStandInType(table, field, context);
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}, column \"{}\": {}", column.sample->name, field.name(), bad.what());
    }
  }
}

void WidenWhatIsNarrower(TableColumns& table, std::span<const Input> inputs, const Schema& schema) {
  for (Field& field : table.fields) {
    if (field.id < 0 || field.type.is_vector() ||
        std::ranges::count(schema.partition_keys, field.name) > 0) {
      continue;
    }
    Field wider = field;
    if (const DeclaredType* declared = FindDeclared(table.declared, field.name)) {
      WidenToDeclared(wider.type, declared->type);
    } else {
      for (const Input& input : inputs) {
        for (std::size_t i = input.bare_vectors ? 1 : 0; i < input.columns.size(); ++i) {
          if (FindName(input.columns[i]->name(), table.fields) == &field) WidenFor(wider, input, i);
        }
      }
    }
    // Lists of small integers must not turn into vectors.
    if (!wider.type.is_vector()) field = std::move(wider);
  }
}

}  // namespace

TableColumns MergedColumns(std::span<const Input> inputs, const ImportOptions& options,
                           Context& context) {
  Schema schema = *options.table;
  const std::vector<GivenColumn> given = GivenColumns(inputs, schema);
  std::vector<Field> names = schema.fields;
  for (const GivenColumn& column : given) {
    const std::string& name = column.field->name();
    if (schema.FindByName(name) == nullptr) names.push_back({.name = name});
  }
  TableColumns table{.fields = schema.fields,
                     .declared = ParseDeclaredTypes(options.types, names),
                     .source_types = SourceTypes(schema),
                     .dimensions = options.dimensions};
  AddWhatIsMissing(table, given, options, context);
  WidenWhatIsNarrower(table, inputs, schema);

  schema.fields = std::move(table.fields);
  schema.options[kSourceTypesOption] = table.source_types.ToString();
  ImportOptions merged = options;
  merged.table = &schema;
  merged.dimensions = std::move(table.dimensions);
  merged.has_values = [&](const Field& field) {
    const Field* held = options.table->FindById(field.id);
    return held == nullptr || (options.has_values && options.has_values(*held));
  };
  return ExistingColumns(inputs, merged, context);
}

}  // namespace lakesift::ingest
