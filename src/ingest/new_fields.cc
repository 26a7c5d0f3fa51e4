#include "ingest/new_fields.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/text.h"
#include "base/utf8.h"
#include "ingest/bad_value.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/logical_types.h"
#include "types/column_limits.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;

// The types that need no size and have no parts.
std::optional<TypeKind> PlainKindOf(const arrow::DataType& type) {
  const Type::type id = type.id();
  if (id == Type::BOOL || IsBool8Type(type)) return TypeKind::kBoolean;
  if (id == Type::INT8) return TypeKind::kTinyInt;
  if (id == Type::UINT8 || id == Type::INT16) return TypeKind::kSmallInt;
  if (id == Type::UINT16 || id == Type::INT32) return TypeKind::kInt;
  if (id == Type::UINT32 || id == Type::INT64) return TypeKind::kBigInt;
  if (arrow::is_floating(id)) return id == Type::DOUBLE ? TypeKind::kDouble : TypeKind::kFloat;
  if (HoldsNothing(type) || IsStringType(type) || IsUuidType(type)) return TypeKind::kString;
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

DataType TypeAtDepth(const std::shared_ptr<arrow::DataType>& encoded, int depth) {
  if (depth > kMaxTypeNesting)
    throw BadValue("its type is nested beyond the limit of {} levels", kMaxTypeNesting);
  const auto inner = [depth](const auto& part) { return TypeAtDepth(part, depth + 1); };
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

// Text is more likely to be the files' names than their content.
void CheckSuitsBlob(const arrow::DataType& given) {
  if (HoldsNothing(given) || (IsBytesType(given) && !IsStringType(given))) return;
  throw BadValue("BLOB is not a type for {} values; it needs a column of bytes", given.ToString());
}

Field NewField(const arrow::Field& column, const DeclaredType* declared, bool is_vector) {
  if (IsReservedName(column.name())) throw BadValue("that name is reserved; rename the column");
  Field field{.name = column.name()};
  if (declared != nullptr) {
    field.type = declared->type;
    if (field.type.kind == TypeKind::kBlob) CheckSuitsBlob(*StoredType(column.type()));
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
void NumberFields(Field& field, bool is_named, int& next_id) {
  if (is_named) field.id = next_id++;
  for (Field& child : field.type.children) {
    NumberFields(child, field.type.kind == TypeKind::kRow, next_id);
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
  if (HoldsNothing(*given)) source_types.Set(field, SourceType::kNull);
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

}  // namespace

DataType PaimonType(const std::shared_ptr<arrow::DataType>& encoded) {
  return TypeAtDepth(encoded, 0);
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

std::shared_ptr<arrow::Field> WiderColumn(const std::shared_ptr<arrow::Field>& column,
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

void AddField(TableColumns& table, const arrow::Field& column, bool is_vector, int& next_id) {
  const DeclaredType* declared = FindDeclared(table.declared, column.name());
  Field& field = table.fields.emplace_back(NewField(column, declared, is_vector));
  NumberFields(field, /*is_named=*/true, next_id);
  if (is_vector) {
    const std::int64_t given = field.type.length;
    const std::int64_t length = given > 0 ? given : DeclaredLength(column.type());
    if (length > 0) table.dimensions[field.name] = length;
  } else if (declared == nullptr) {
    NoteSourceTypes(field, column.type(), table.source_types);
  } else if (declared->is_uuid) {
    table.source_types.Set(field, SourceType::kUuid);
  }
}

void AddMember(DataType& row, const arrow::Field& member, SourceTypes& source_types, int& next_id) {
  Field& field =
      row.children.emplace_back(Field{.name = member.name(), .type = PaimonType(member.type())});
  NumberFields(field, /*is_named=*/true, next_id);
  NoteSourceTypes(field, member.type(), source_types);
}

void ReportStandInType(const TableColumns& table, const arrow::Field& column, Context& context) {
  const Field& field = *FindName(column.name(), table.fields);
  if (table.declared.contains(field.name) || field.type.is_vector()) return;
  if (HoldsNothing(*column.type())) {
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

}  // namespace lakesift::ingest
