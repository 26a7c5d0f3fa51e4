#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/ids.h"
#include "io/cache.h"
#include "io/file.h"
#include "scalar_index/key_codec.h"
#include "scalar_index/key_summary.h"
#include "types/schema.h"

namespace lakesift {

// A multivalue index is a bitmap index whose keys are an array's elements.
enum class ScalarIndexKind : std::uint8_t { kBitmap, kMultivalue, kBTree };

// Paimon's names: "bitmap", "multivalue" and "btree".
std::string_view ScalarIndexKindName(ScalarIndexKind kind);
std::optional<ScalarIndexKind> ParseScalarIndexKind(std::string_view name);

// The type of an index's keys: an ARRAY's element, or else the column's own.
DataType KeyTypeOf(const DataType& column);
bool CanIndex(ScalarIndexKind kind, const DataType& column);

// Ids inside a file are held in 32 bits.
inline constexpr std::int64_t kMaxScalarIndexRows = std::int64_t{1} << 32;

// An index file, as its manifest entry describes it.
struct ScalarIndexFile {
  File file;
  ScalarIndexKind kind;
  KeyCodec codec;
  RowRange rows;
  std::int64_t row_count = 0;
  KeySummary summary;
  CacheOwner id;  // Cache key of the file, as read with this type and range.

  // Reads nothing. Throws kCorrupt, or kUnsupported with a reason to set the file aside.
  static ScalarIndexFile Describe(File file, ScalarIndexKind kind, const DataType& column_type,
                                  RowRange rows, std::int64_t row_count, std::string_view meta);
};

}  // namespace lakesift
