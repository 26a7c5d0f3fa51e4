#include "ingest/logical_types.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/cast.h>
#include <arrow/extension/opaque.h>
#include <arrow/extension_type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/schema.h>

#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/convert.h"
#include "ingest/user_file.h"
#include "types/uuid.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;
using TypePtr = std::shared_ptr<arrow::DataType>;

std::string ExtensionName(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION
             ? static_cast<const arrow::ExtensionType&>(type).extension_name()
             : std::string();
}

// Parquet's columns are the leaves of Arrow's types, in the same order. `leaf` is the next.
TypePtr WithParquetType(const TypePtr& type, const parquet::SchemaDescriptor& schema, int& leaf) {
  if (type->id() == Type::EXTENSION) {
    WithParquetType(static_cast<const arrow::ExtensionType&>(*type).storage_type(), schema, leaf);
    return type;
  }
  if (type->num_fields() == 0) {
    if (type->id() == Type::STRUCT || leaf == schema.num_columns()) return type;
    const parquet::LogicalType& logical = *schema.Column(leaf++)->logical_type();
    if (logical.is_interval()) return arrow::extension::opaque(type, "INTERVAL", "Parquet");
    return logical.is_enum() || logical.is_JSON() ? arrow::utf8() : type;
  }
  arrow::FieldVector parts;
  for (const auto& part : type->fields()) {
    parts.push_back(part->WithType(WithParquetType(part->type(), schema, leaf)));
  }
  if (arrow::struct_(parts)->Equals(arrow::struct_(type->fields()))) return type;
  if (type->id() == Type::STRUCT) return arrow::struct_(parts);
  if (type->id() == Type::MAP) return std::make_shared<arrow::MapType>(parts[0]);
  return arrow::list(parts[0]);
}

}  // namespace

bool IsUuidType(const arrow::DataType& type) { return ExtensionName(type) == "arrow.uuid"; }

bool IsBool8Type(const arrow::DataType& type) { return ExtensionName(type) == "arrow.bool8"; }

std::string OpaqueTypeName(const arrow::Field& column) {
  const arrow::DataType& type = *column.type();
  std::string name = ExtensionName(type);
  if (name == "arrow.opaque") {
    return std::string(static_cast<const arrow::extension::OpaqueType&>(type).type_name());
  }
  // Arrow leaves the name of a type that it does not know in the metadata.
  if (name.empty() && column.HasMetadata()) {
    name = column.metadata()->Get("ARROW:extension:name").ValueOr("");
  }
  return IsUuidType(type) || IsBool8Type(type) ? "" : name;
}

ArrayPtr DecodeLogical(const arrow::Array& array, const DataType& type) {
  const ArrayPtr& storage = static_cast<const arrow::ExtensionArray&>(array).storage();
  if (IsUuidType(*array.type()) && type.kind == TypeKind::kString) return UuidTexts(storage);
  if (IsBool8Type(*array.type()) && type.kind == TypeKind::kBoolean) {
    return Check(arrow::compute::Cast(*storage, arrow::boolean()));
  }
  return storage;
}

ArrayPtr UuidTexts(const ArrayPtr& array) {
  const bool is_text = IsStringType(*array->type());
  const ArrayPtr converted = ConvertValues(array, {.kind = TypeKind::kBinary});
  const auto& values = static_cast<const arrow::BinaryArray&>(*converted);
  arrow::StringBuilder texts;
  for (std::int64_t i = 0; i < values.length(); ++i) {
    if (values.IsNull(i)) {
      Check(texts.AppendNull());
      continue;
    }
    const std::string_view value = values.GetView(i);
    const std::optional<std::string> bytes =
        !is_text && value.size() == kUuidBytes ? std::string(value) : ParseUuid(Trim(value));
    if (!bytes) throw BadValue("{} is not a UUID", Excerpt(value)).At(i);
    Check(texts.Append(UuidText(*bytes)));
  }
  return Check(texts.Finish());
}

arrow::FieldVector WithParquetTypes(const arrow::FieldVector& columns,
                                    const parquet::SchemaDescriptor& schema) {
  int leaf = 0;
  return WithParquetType(arrow::struct_(columns), schema, leaf)->fields();
}

}  // namespace lakesift::ingest
