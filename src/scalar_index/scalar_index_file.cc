#include "scalar_index/scalar_index_file.h"

#include <array>
#include <utility>

#include "base/errors.h"

namespace lakesift {
namespace {

constexpr std::array<std::string_view, 3> kKindNames = {"bitmap", "multivalue", "btree"};

KeyCodec CodecFor(ScalarIndexKind kind, const DataType& column) {
  if (!CanIndex(kind, column)) throw Unsupported("its kind does not index {}", column.ToString());
  // pypaimon cuts keys to microseconds, and a file does not tell who wrote it.
  constexpr int kMicrosPrecision = 6;
  if (column.precision > kMicrosPrecision && IsTimestamp(column.kind)) {
    throw Unsupported("its keys may have lost their nanoseconds");
  }
  return KeyCodec::For(KeyTypeOf(column)).value();
}

}  // namespace

std::string_view ScalarIndexKindName(ScalarIndexKind kind) {
  return kKindNames[static_cast<std::size_t>(kind)];
}

std::optional<ScalarIndexKind> ParseScalarIndexKind(std::string_view name) {
  for (std::size_t i = 0; i < kKindNames.size(); ++i) {
    if (kKindNames[i] == name) return static_cast<ScalarIndexKind>(i);
  }
  return std::nullopt;
}

DataType KeyTypeOf(const DataType& column) {
  return column.kind == TypeKind::kArray ? column.children.front().type : column;
}

bool CanIndex(ScalarIndexKind kind, const DataType& column) {
  return (kind == ScalarIndexKind::kMultivalue) == (column.kind == TypeKind::kArray) &&
         KeyCodec::For(KeyTypeOf(column));
}

ScalarIndexFile ScalarIndexFile::Describe(File file, ScalarIndexKind kind,
                                          const DataType& column_type, RowRange rows,
                                          std::int64_t row_count, std::string_view meta) {
  if (meta.empty()) throw Unsupported("it has an obsolete format");
  if (rows.size() > kMaxScalarIndexRows) throw Unsupported("it covers over 2^32 rows");
  const KeyCodec codec = CodecFor(kind, column_type);
  if (row_count < 0 || row_count > rows.size()) {
    throw Corrupt("the manifest entry of {} counts {} rows in a range of {}", file.path(),
                  row_count, rows.size());
  }
  KeySummary summary = KeySummary::Decode(meta, codec, file.path());
  const CacheOwner id =
      file.id().With(column_type.ToString()).With(rows.begin.value).With(rows.end.value);
  return {std::move(file), kind, codec, rows, row_count, std::move(summary), id};
}

}  // namespace lakesift
