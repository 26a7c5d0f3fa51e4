#include "types/blob_columns.h"

#include <algorithm>
#include <string_view>

#include "base/errors.h"
#include "types/column_list.h"

namespace lakesift {
namespace {

bool IsListed(const Schema& schema, const std::string& key, const Field& field) {
  return std::ranges::count(ColumnsListedBy(schema, key), field.name) > 0;
}

bool HoldsDescriptors(const Schema& schema, const Field& field) {
  const bool has_new_name = schema.Option("blob-descriptor-field").has_value();
  return IsListed(schema, has_new_name ? "blob-descriptor-field" : "blob.stored-descriptor-fields",
                  field);
}

}  // namespace

bool HoldsBlobs(const DataType& type) {
  return type.kind == TypeKind::kBlob ||
         std::ranges::any_of(type.children, HoldsBlobs, &Field::type);
}

bool IsInBlobFiles(const Schema& schema, const Field& field) {
  return HoldsBlobs(field.type) && !HoldsDescriptors(schema, field) &&
         !IsListed(schema, "blob-view-field", field);
}

std::optional<std::string> WhyBlobsAreRefused(const Schema& schema, const Field& field) {
  if (!HoldsBlobs(field.type)) return std::nullopt;
  const auto refusal = [&](std::string_view what) {
    return fmt::format("column \"{}\" {}, which lakesift cannot read or write", field.name, what);
  };
  if (field.type.kind != TypeKind::kBlob) return refusal("is " + field.type.ToString());
  for (const char* key : {"blob-view-field", "video-frame-field"}) {
    if (IsListed(schema, key, field)) return refusal(fmt::format("is a {}", key));
  }
  if (HoldsDescriptors(schema, field)) return std::nullopt;
  if (!schema.primary_keys.empty()) return refusal("holds a primary-key table's managed blobs");
  if (!schema.BoolOption("data-evolution.enabled", false))
    return refusal("is a BLOB in a table without data-evolution.enabled");
  return std::nullopt;
}

void CheckBlobsSupported(const Schema& schema, const Field& field) {
  if (const auto reason = WhyBlobsAreRefused(schema, field)) throw Unsupported("{}", *reason);
}

Field AsStoredInline(Field field) {
  if (field.type.kind == TypeKind::kBlob) field.type.kind = TypeKind::kBinary;
  return field;
}

}  // namespace lakesift
