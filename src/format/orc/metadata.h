// What an ORC file says of itself in its postscript, its footer and its stripes' footers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "format/column_file.h"
#include "format/orc/stream.h"

namespace lakesift {

// As orc_proto.proto numbers them.
enum class OrcKind : std::uint8_t {
  kBoolean,
  kByte,
  kShort,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kString,
  kBinary,
  kTimestamp,
  kList,
  kMap,
  kStruct,
  kUnion,
  kDecimal,
  kDate,
  kVarchar,
  kChar,
  kInstant,
  kOther,
};

// ORC counts every node of the type tree as a column, and numbers them in preorder.
struct OrcType {
  OrcKind kind = OrcKind::kBoolean;
  std::vector<std::size_t> children;  // Later columns of the file.
  std::vector<std::string> names;     // Of a struct's children.
  std::uint64_t precision = 0;
  std::uint64_t scale = 0;
  // From the statistics, which nothing verifies.
  double values = 0;  // That are not null.
  double string_bytes = 0;
  std::optional<std::int64_t> least_millis;  // Of timestamps.
  std::optional<std::int64_t> most_millis;
};

struct OrcStripe {
  FileRange rows;
  ByteRange streams;
  std::string footer;  // Decompressed.
};

// Its counts add up, and its ranges are inside the file.
struct OrcMetadata {
  static constexpr bool kProtected = true;

  // Through the cache. A remote file takes two round trips, or one if it is small.
  static std::shared_ptr<const OrcMetadata> Of(const File& file, const FileReader& reader,
                                               Context& context);
  std::size_t bytes() const;

  OrcCompression compression;
  bool is_from_java = true;
  std::int64_t row_count = 0;
  std::int64_t row_index_stride = 0;  // The rows of a row group, or 0.
  std::vector<OrcType> types;         // The first is a struct.
  std::vector<OrcStripe> stripes;     // Those with rows.
};

// All of a stream of metadata. Throws kCorrupt if it is larger than any writer would make it.
std::string ReadOrcMessage(const FileReader& reader, OrcCompression compression, ByteRange range);

}  // namespace lakesift
