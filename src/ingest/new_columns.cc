#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "base/utf8.h"
#include "ingest/bad_value.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/logical_types.h"
#include "ingest/table_columns.h"
#include "ingest/vector_columns.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;

constexpr int kMaxDecimalDigits = 38;
// Below what the readers of schemas and of Parquet files accept.
constexpr int kMaxNesting = 60;

// The types that need no size and have no parts.
std::optional<TypeKind> PlainKindOf(const arrow::DataType& type) {
  const Type::type id = type.id();
  if (id == Type::BOOL || IsBool8Type(type)) return TypeKind::kBoolean;
  if (id == Type::INT8) return TypeKind::kTinyInt;
  if (id == Type::UINT8 || id == Type::INT16) return TypeKind::kSmallInt;
  if (id == Type::UINT16 || id == Type::INT32) return TypeKind::kInt;
  if (id == Type::UINT32 || id == Type::INT64) return TypeKind::kBigInt;
  if (arrow::is_floating(id)) return id == Type::DOUBLE ? TypeKind::kDouble : TypeKind::kFloat;
  if (id == Type::NA || IsStringType(type) || IsUuidType(type)) return TypeKind::kString;
  if (IsBytesType(type)) return TypeKind::kBinary;
  if (arrow::is_date(id)) return TypeKind::kDate;
  return std::nullopt;
}

DataType DecimalOf(const arrow::DecimalType& type) {
  const int scale = std::max(type.scale(), 0);
  if (scale > kMaxDecimalDigits || type.scale() < -kMaxDecimalDigits) {
    throw BadValue("Paimon has no type for {}", type.ToString());
  }
  const int precision = std::max(type.precision() + scale - type.scale(), scale);
  return {.kind = TypeKind::kDecimal,
          .precision = std::min(precision, kMaxDecimalDigits),
          .scale = scale};
}

void CheckNames(const arrow::FieldVector& fields) {
  std::set<std::string_view> seen;
  for (const auto& field : fields) {
    const std::string& name = field->name();
    if (Trim(name).empty()) throw BadValue("column or field {} has no name", seen.size() + 1);
    if (!IsValidUtf8(name)) throw BadValue("the name {} is not valid UTF-8", Excerpt(name));
    if (!seen.insert(name).second) throw BadValue("the name {} is used twice", Excerpt(name));
  }
}

DataType PaimonType(const std::shared_ptr<arrow::DataType>& encoded, int depth = 0) {
  if (depth > kMaxNesting)
    throw BadValue("its type is nested beyond the limit of {} levels", kMaxNesting);
  const auto inner = [depth](const auto& part) { return PaimonType(part, depth + 1); };
  const std::shared_ptr<arrow::DataType> type = StoredType(encoded);
  if (IsListType(*type)) return ArrayOf(inner(type->field(0)->type()));
  if (arrow::is_decimal(type->id())) return DecimalOf(static_cast<arrow::DecimalType&>(*type));
  if (const std::optional<TypeKind> kind = PlainKindOf(*type)) return {.kind = *kind};
  switch (type->id()) {
    case Type::UINT64:
      return {.kind = TypeKind::kDecimal, .precision = 20};
    case Type::TIME32:
    case Type::TIME64:
      return {.kind = TypeKind::kTime, .precision = 3};
    case Type::TIMESTAMP: {
      const auto& timestamp = static_cast<const arrow::TimestampType&>(*type);
      return {
          .kind = timestamp.timezone().empty() ? TypeKind::kTimestamp : TypeKind::kZonedTimestamp,
          .precision = 3 * static_cast<int>(timestamp.unit())};
    }
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      return {.kind = TypeKind::kMap,
              .children = {{.type = inner(map.key_type())}, {.type = inner(map.item_type())}}};
    }
    case Type::STRUCT: {
      if (type->num_fields() == 0) break;
      CheckNames(type->fields());
      DataType row{.kind = TypeKind::kRow};
      for (const auto& field : type->fields()) {
        row.children.push_back({.name = field->name(), .type = inner(field->type())});
      }
      return row;
    }
    default:
      break;
  }
  throw BadValue("Paimon has no type for {}; convert or drop the column", type->ToString());
}

bool IsReserved(std::string_view name) {
  constexpr std::array<std::string_view, 8> kReserved = {
      "_ROW_ID", "_SEQUENCE_NUMBER", "_VALUE_KIND", "_LEVEL",
      "rowkind", "_score",           "_distance",   "_query"};
  return name.starts_with("_KEY_") || std::ranges::find(kReserved, name) != kReserved.end();
}

// A column whose type holds the values of both. If there is no such type, `column` stays, and
// reading the later file reports the value that does not fit.
std::shared_ptr<arrow::Field> Widen(const std::shared_ptr<arrow::Field>& column,
                                    const arrow::Field& later) {
  const auto type = StoredType(column->type());
  const auto later_type = StoredType(later.type());
  auto result = column->WithNullable(column->nullable() || later.nullable());
  // Lists of floats stay vectors, whatever width a later file gives them.
  if (IsListType(*type) && type->field(0)->type()->id() == Type::FLOAT) return result;
  const auto merged = result->WithType(type)->MergeWith(arrow::field(column->name(), later_type),
                                                        arrow::Field::MergeOptions::Permissive());
  if (merged.ok()) return result->WithType((*merged)->type());
  const bool later_holds_both = (later_type->id() == Type::STRING && type->num_fields() == 0) ||
                                (later_type->id() == Type::TIMESTAMP && type->id() == Type::DATE32);
  return later_holds_both ? result->WithType(later_type) : result;
}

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
      column = later == input.columns.end() ? column->WithNullable(true) : Widen(column, **later);
    }
  }
  return columns;
}

// The first file may well be the stray one, such as a README in a folder.
void CheckLaterColumns(std::span<const Input> inputs) {
  const std::vector<Field> first = NamesOf(inputs[0].columns);
  for (const Input& input : inputs.subspan(1)) {
    if (input.bare_vectors || inputs[0].bare_vectors) continue;
    try {
      MatchNames(input.columns, first, "column");
    } catch (const BadValue& bad) {
      throw InvalidArgument(
          "{}: {}. The new table has the columns of the first file, {}; to import only some "
          "files, give a glob such as '*.parquet'",
          input.name, bad.what(), inputs[0].name);
    }
  }
}

Field NewField(const arrow::Field& column, const DeclaredType* declared, bool is_vector) {
  if (IsReserved(column.name())) throw BadValue("that name is reserved; rename the column");
  Field field{.name = column.name()};
  if (declared != nullptr) {
    field.type = declared->type;
    if (is_vector && !field.type.is_vector()) {
      throw BadValue("it is named as the vector column, but given the type {}",
                     field.type.ToString());
    }
  } else {
    field.type = is_vector ? VectorType() : PaimonType(column.type());
  }
  // Any ARRAY<FLOAT> would be taken for vectors.
  if (!is_vector && field.type.is_vector()) field.type.children[0].type.kind = TypeKind::kDouble;
  field.type.nullable = column.nullable();
  return field;
}

// Paimon numbers the fields of rows, at any depth, but not the parts of arrays and maps.
void NumberFields(std::vector<Field>& fields, bool are_named, int& next_id) {
  for (Field& field : fields) {
    if (are_named) field.id = next_id++;
    NumberFields(field.type.children, field.type.kind == TypeKind::kRow, next_id);
  }
}

// `field` has the PaimonType of `given`, except that a list of floats may have been widened.
void NoteSourceTypes(const Field& field, std::shared_ptr<arrow::DataType> given,
                     SourceTypes& source_types) {
  const DataType* type = &field.type;
  for (given = StoredType(given); type->kind == TypeKind::kArray;) {
    type = &type->children[0].type;
    given = StoredType(given->field(0)->type());
  }
  if (IsUuidType(*given)) source_types.Set(field, SourceType::kUuid);
  if (given->id() == Type::NA) source_types.Set(field, SourceType::kNull);
  if (given->id() == Type::HALF_FLOAT) source_types.Set(field, SourceType::kFloat16);
  if (given->id() == Type::FLOAT && type->kind == TypeKind::kDouble) {
    source_types.Set(field, SourceType::kFloat32);
  }
  for (int i = 0; type->kind == TypeKind::kRow && i < given->num_fields(); ++i) {
    NoteSourceTypes(type->children[i], given->field(i)->type(), source_types);
  }
}

// The length that a type fixes for its vectors, or 0.
std::int64_t DeclaredLength(const std::shared_ptr<arrow::DataType>& encoded) {
  const auto type = StoredType(encoded);
  if (!IsListType(*type)) return 0;
  const auto& item = type->field(0)->type();
  if (IsListType(*StoredType(item))) return DeclaredLength(item);
  if (type->id() != Type::FIXED_SIZE_LIST) return 0;
  const std::int64_t length = static_cast<const arrow::FixedSizeListType&>(*type).list_size();
  CheckDimension(length);
  return length;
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

const DeclaredType* FindDeclared(const DeclaredTypes& declared, const arrow::Field& column) {
  const auto found = declared.find(column.name());
  return found == declared.end() ? nullptr : &found->second;
}

Positions VectorsOf(arrow::FieldVector columns, const Input& sample, std::string_view vector_column,
                    const DeclaredTypes& declared) {
  if (sample.bare_vectors) return {1};
  Positions named = FindNamedColumns(sample, vector_column);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const DeclaredType* given = FindDeclared(declared, *columns[i]);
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
  context.Warn(fmt::format(
      "{} has no vector column, so the table cannot be searched. Its columns are {}. If one holds "
      "lists of numbers, name it with vector_column (--vector-column)",
      source, fmt::join(names, ", ")));
}

void ReportStandInType(const Field& field, const arrow::Field& column, Context& context) {
  if (column.type()->id() == Type::NA) {
    context.Inform(
        fmt::format("column {} has no values, so it is STRING; types (--type) sets another",
                    Excerpt(field.name)));
  }
  const std::string opaque = OpaqueTypeName(column);
  if (!opaque.empty() && field.type.is_scalar() && field.type.kind != TypeKind::kString) {
    context.Warn(
        fmt::format("column {} has the type {}, which Paimon lacks; filters see only the {} that "
                    "it is stored as",
                    Excerpt(field.name), Excerpt(opaque), field.type.ToString()));
  }
}

}  // namespace

TableColumns NewColumns(std::span<const Input> inputs, const ImportOptions& options,
                        Context& context) try {
  const Input& sample = SampleOf(inputs);
  arrow::FieldVector columns = WidestColumns(inputs);
  if (sample.bare_vectors) NameBareVectors(columns, options.vector_column);
  TableColumns table{.declared = ParseDeclaredTypes(options.types, NamesOf(columns))};
  if (sample.rows == 0 && table.declared.empty() &&
      std::ranges::all_of(columns, [](const auto& c) { return c->type()->id() == Type::NA; })) {
    throw BadValue("there are no rows to learn a new table's types from");
  }
  if (columns.empty()) throw BadValue("there are no columns");
  CheckNames(columns);
  CheckLaterColumns(inputs);
  const Positions vectors = VectorsOf(columns, sample, options.vector_column, table.declared);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const bool is_vector = std::ranges::count(vectors, i) > 0;
    try {
      table.fields.push_back(
          NewField(*columns[i], FindDeclared(table.declared, *columns[i]), is_vector));
      if (!is_vector) continue;
      const std::int64_t given = table.fields[i].type.length;
      const std::int64_t length = given > 0 ? given : DeclaredLength(columns[i]->type());
      if (length > 0) table.dimensions[columns[i]->name()] = length;
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}, column \"{}\": {}", sample.name, columns[i]->name(), bad.what());
    }
  }
  int next_id = 0;
  NumberFields(table.fields, /*are_named=*/true, next_id);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Field& field = table.fields[i];
    if (const DeclaredType* declared = FindDeclared(table.declared, *columns[i])) {
      if (declared->is_uuid) table.source_types.Set(field, SourceType::kUuid);
    } else if (!field.type.is_vector()) {
      NoteSourceTypes(field, columns[i]->type(), table.source_types);
      ReportStandInType(field, *columns[i], context);
    }
  }
  ReportVectorColumns(table.fields, sample.name, context);
  return table;
} catch (const BadValue& bad) {
  throw InvalidArgument("{}: {}", inputs[0].name, bad.what());
}

}  // namespace lakesift::ingest
