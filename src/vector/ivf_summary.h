// What lakesift notes of an IVF file in its _INDEX_META, beside the checksum. With it, planning a
// search reads no file, and opening one takes one request and skips centroids that are known.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_range.h"
#include "vector/distance.h"
#include "vector/ivf_header.h"

namespace lakesift {

// A file's head is its preamble, then its centroids, then its table of lists.
struct IvfHeadSummary {
  static IvfHeadSummary Of(std::int64_t preamble_bytes, VectorRows centroids);
  static std::uint64_t Hash(ByteSpan centroids);

  // The rest may be called only if this is true.
  bool Fits(std::int64_t file_size) const;
  ByteRange centroids() const { return {preamble_bytes, centroid_bytes}; }
  ByteRange table() const { return {centroids().end(), lists * kIvfTableEntryBytes}; }

  std::int64_t preamble_bytes = 0;
  std::int64_t centroid_bytes = 0;
  std::int64_t lists = 0;
  std::uint64_t centroids_hash = 0;
};

// `index_meta` is a JSON object.
std::string WithSummary(std::string_view index_meta, Metric metric, std::size_t dimension,
                        const IvfHeadSummary& head);

struct VindexDescription {
  static constexpr bool kProtected = true;

  VindexHeader header;
  std::optional<IvfHeadSummary> head;

  static std::size_t bytes() { return 0; }
};

// Through the cache. It reads the header, unless the file is remote and `index_meta` has a summary.
VindexDescription DescribeVindexFile(const File& file, std::string_view kind,
                                     std::string_view index_meta, Context& context);

}  // namespace lakesift
