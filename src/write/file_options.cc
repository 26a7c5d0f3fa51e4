#include "write/file_options.h"

#include <algorithm>

#include "types/blob_columns.h"

namespace lakesift {
namespace {

bool IsVectorType(const Field& field) { return field.type.kind == TypeKind::kVector; }

}  // namespace

std::int64_t TargetFileSize(const Schema& schema) {
  constexpr std::int64_t kDefault = 256 << 20;  // Paimon's, for append tables.
  return schema.ByteSizeOption("target-file-size", kDefault);
}

bool HasVectorFiles(const Schema& schema) {
  if (!schema.Option("vector.file.format") || std::ranges::none_of(schema.fields, IsVectorType))
    return false;
  // Rows get their ids from a normal file, which needs a column.
  return !std::ranges::all_of(schema.fields, [&](const Field& field) {
    return IsVectorType(field) || IsInBlobFiles(schema, field);
  });
}

bool GoesToVectorFiles(const Schema& schema, const Field& field) {
  return IsVectorType(field) && HasVectorFiles(schema);
}

}  // namespace lakesift
