#include "ingest/new_fields.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/convert.h"
#include "ingest/text_decoder.h"
#include "ingest/vector_columns.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;

constexpr int kMaxDecimalDigits = 38;
// Below what the readers of schemas and of Parquet files accept.
constexpr int kMaxNesting = 60;

DataType Container(TypeKind kind, std::vector<DataType> parts) {
  DataType type{.kind = kind};
  for (DataType& part : parts) type.children.push_back({.type = std::move(part)});
  return type;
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
    if (!IsUtf8(name)) throw BadValue("the name {} is not valid UTF-8", Excerpt(name));
    if (!seen.insert(name).second) throw BadValue("the name {} is used twice", Excerpt(name));
  }
}

DataType PaimonType(const std::shared_ptr<arrow::DataType>& encoded, int depth = 0) {
  if (depth > kMaxNesting)
    throw BadValue("its type is nested beyond the limit of {} levels", kMaxNesting);
  const auto inner = [depth](const auto& part) { return PaimonType(part, depth + 1); };
  const std::shared_ptr<arrow::DataType> type = StoredType(encoded);
  if (IsListType(*type)) return Container(TypeKind::kArray, {inner(type->field(0)->type())});
  if (arrow::is_decimal(type->id())) return DecimalOf(static_cast<arrow::DecimalType&>(*type));
  switch (type->id()) {
    case Type::BOOL:
      return {.kind = TypeKind::kBoolean};
    case Type::INT8:
      return {.kind = TypeKind::kTinyInt};
    case Type::UINT8:
    case Type::INT16:
      return {.kind = TypeKind::kSmallInt};
    case Type::UINT16:
    case Type::INT32:
      return {.kind = TypeKind::kInt};
    case Type::UINT32:
    case Type::INT64:
      return {.kind = TypeKind::kBigInt};
    case Type::UINT64:
      return {.kind = TypeKind::kDecimal, .precision = 20};
    case Type::HALF_FLOAT:
    case Type::FLOAT:
      return {.kind = TypeKind::kFloat};
    case Type::DOUBLE:
      return {.kind = TypeKind::kDouble};
    case Type::NA:
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return {.kind = TypeKind::kString};
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return {.kind = TypeKind::kBinary};
    case Type::DATE32:
    case Type::DATE64:
      return {.kind = TypeKind::kDate};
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
      return Container(TypeKind::kMap, {inner(map.key_type()), inner(map.item_type())});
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

// A column that holds both. Where there is none, reading the later file says what does not fit.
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

arrow::FieldVector WidestColumns(std::span<const std::unique_ptr<Input>> inputs) {
  arrow::FieldVector columns = inputs[0]->columns;
  for (const auto& input : inputs.subspan(1)) {
    for (auto& column : columns) {
      const auto find = [&](const auto& same) {
        return std::ranges::find_if(input->columns,
                                    [&](const auto& c) { return same(c->name(), column->name()); });
      };
      auto later = find(std::equal_to<>());
      if (later == input->columns.end()) later = find(EqualsIgnoreCase);
      column = later == input->columns.end() ? column->WithNullable(true) : Widen(column, **later);
    }
  }
  return columns;
}

Field NewField(const arrow::Field& column, bool is_vector) {
  if (IsReserved(column.name())) throw BadValue("that name is reserved; rename the column");
  Field field{.name = column.name(), .type = is_vector ? VectorType() : PaimonType(column.type())};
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

std::vector<Field> FieldsOfTable(std::span<const std::unique_ptr<Input>> inputs,
                                 std::string_view vector_column) {
  const Input& first = *inputs[0];
  const arrow::FieldVector columns = WidestColumns(inputs);
  if (first.rows == 0 &&
      std::ranges::all_of(columns, [](const auto& c) { return c->type()->id() == Type::NA; })) {
    throw BadValue("there are no rows to learn a new table's types from");
  }
  if (columns.empty()) throw BadValue("there are no columns");
  CheckNames(columns);
  const std::vector<std::size_t> vectors =
      FindVectorColumns(columns, first, vector_column, LargeIntegers::kRefuse);
  std::vector<Field> fields;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    try {
      fields.push_back(NewField(*columns[i], std::ranges::count(vectors, i) > 0));
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}, column \"{}\": {}", first.name, columns[i]->name(), bad.what());
    }
  }
  return fields;
}

std::vector<Field> FieldsOfBareVectors(std::string_view vector_column) {
  const arrow::FieldVector columns = {
      arrow::field(kIdColumn, arrow::int64()),
      arrow::field(vector_column.empty() ? kBareVectorColumn : std::string(vector_column),
                   arrow::list(arrow::float32()))};
  CheckNames(columns);
  return {NewField(*columns[0], /*is_vector=*/false), NewField(*columns[1], /*is_vector=*/true)};
}

}  // namespace

DataType VectorType() { return Container(TypeKind::kArray, {{.kind = TypeKind::kFloat}}); }

std::vector<Field> NewFields(std::span<const std::unique_ptr<Input>> inputs,
                             std::string_view vector_column) {
  try {
    std::vector<Field> fields = inputs[0]->bare_vectors ? FieldsOfBareVectors(vector_column)
                                                        : FieldsOfTable(inputs, vector_column);
    int next_id = 0;
    NumberFields(fields, /*are_named=*/true, next_id);
    return fields;
  } catch (const BadValue& bad) {
    throw InvalidArgument("{}: {}", inputs[0]->name, bad.what());
  }
}

}  // namespace lakesift::ingest
