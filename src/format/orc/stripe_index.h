// Where the streams of some columns lie in a stripe, and where each row group starts in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "format/orc/shape.h"

namespace lakesift {

// As orc_proto.proto numbers them.
enum class StreamKind : std::uint8_t {
  kPresent = 0,
  kData = 1,
  kLength = 2,
  kDictionaryData = 3,
  kSecondary = 5,
  kRowIndex = 6,
};

enum class StreamCoding : std::uint8_t {
  kPlain,
  kRuns,  // Of integers or of bytes.
  kBitRuns,
};

struct StreamPosition {
  std::int64_t offset = 0;      // In the stored stream: of a block, if there are any.
  std::int64_t skip_bytes = 0;  // Once decompressed.
  std::int64_t skip_values = 0;
};

struct IndexedStream {
  StreamKind kind = StreamKind::kData;
  StreamCoding coding = StreamCoding::kPlain;
  bool is_dictionary = false;  // All row groups need all of it.
  ByteRange range;
  std::vector<StreamPosition> starts;  // Of the row groups after the first.

  StreamPosition StartOf(std::size_t group) const {
    return group == 0 || is_dictionary ? StreamPosition() : starts[group - 1];
  }
  // What the row groups from `first` to `last` may need.
  ByteRange RangeOf(std::size_t first, std::size_t last, OrcCompression compression) const;
};

struct IndexedColumn {
  std::uint64_t encoding = 0;  // As orc_proto.proto numbers them.
  std::int64_t dictionary_size = 0;
  ByteRange row_index;
  // All that its type and encoding call for, even if empty. kPresent only if it is stored.
  std::vector<IndexedStream> streams;

  bool has_dictionary() const { return (encoding & 1) != 0; }
  bool has_v2_runs() const { return encoding >= 2; }
  const IndexedStream* Find(StreamKind kind) const;
};

struct StripeIndex {
  std::size_t GroupOf(std::int64_t row) const { return (row - rows.begin) / group_rows; }
  std::int64_t FirstRowOf(std::size_t group) const {
    return rows.begin + static_cast<std::int64_t>(group) * group_rows;
  }
  std::size_t group_count() const { return GroupOf(rows.end - 1) + 1; }
  std::size_t bytes() const;

  FileRange rows;
  std::int64_t group_rows = 0;         // Without a row index, the stripe is one row group.
  std::string writer_zone;             // Empty if the writer did not tell.
  std::vector<IndexedColumn> columns;  // One for each node.
};

// Reads the nodes' row indexes, in one round trip.
std::vector<StripeIndex> IndexStripes(const FileReader& reader, const OrcMetadata& metadata,
                                      std::span<const OrcNode> nodes);

}  // namespace lakesift
