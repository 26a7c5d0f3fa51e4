// What a segment knows of itself, apart from its rows' codes. docs/companion-files.md has the
// format, and what the codes are.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "io/file.h"
#include "lakesift/error.h"
#include "lakesift/metric.h"

namespace lakesift {

// One of Paimon's index files, whose rows the segment codes.
struct SegmentSource {
  std::string name;
  std::int64_t size = 0;
  RowRange range;

  // Compaction learns its rows' ids only as it commits, so a file may be listed for a range that
  // differs from the one here. All of a segment's sources are then shifted alike.
  SegmentSource Shifted(std::int64_t rows) const {
    return {name, size, {range.begin + rows, range.end + rows}};
  }

  friend bool operator==(const SegmentSource&, const SegmentSource&) = default;
};

// The rows of a list are c + r, for its centroid c. `own` is the part of a row's distance that does
// not depend on the query, and `along` is r's component in the direction of c.
struct ListStats {
  float own_mean = 0;
  float own_variance = 0;
  float along_mean = 0;
  float along_variance = 0;
  float covariance = 0;
  float across_square = 0;  // The mean square of the rest of r.

  float mean_square() const { return across_square + along_variance + along_mean * along_mean; }
};

struct ListEntry {
  std::uint32_t centroid = 0;
  std::uint32_t rows = 0;
  std::uint32_t crc = 0;
  ListStats stats;
};

// A row's finer code follows this, at any alignment.
struct [[gnu::packed]] RowRecord {
  float base = 0;
  float factor = 0;
  LocalId id{};                    // From the start of SegmentHead::span().
  std::int64_t vector_offset = 0;  // Of its floats, if its source is IVF-FLAT.
};

// Where a list's parts lie: first its sign codes, in groups of rows, and then a record for each
// row.
struct ListLayout {
  static constexpr std::size_t kGroupRows = 16;
  static constexpr std::size_t kGroupTermBytes = 2 * kGroupRows * sizeof(float);

  static std::size_t GroupsOf(std::size_t rows) { return (rows + kGroupRows - 1) / kGroupRows; }
  std::size_t group_bytes() const { return kGroupTermBytes + kGroupRows * width / 8; }
  std::size_t record_bytes() const { return sizeof(RowRecord) + width / 2; }
  std::size_t RecordsAt(std::size_t rows) const { return GroupsOf(rows) * group_bytes(); }
  std::size_t BytesOf(std::size_t rows) const {
    return (RecordsAt(rows) + rows * record_bytes() + 63) / 64 * 64;
  }

  std::size_t width = 0;  // The dimension, padded for the rotation.
};

// A bit for each row of a group. It may be part of a wider word.
using GroupMask [[gnu::may_alias]] = std::uint16_t;

// From calibration: the powers to which searches raise their tolerance.
struct Cautions {
  static constexpr std::size_t kSparser = 16;
  static constexpr float kFarther = 8;

  // The first is for all rows, and each next for a filter that keeps one in kSparser of those.
  std::array<float, 3> by_filter = {1, 1, 1};
  // For all rows, and a query that is near to no centroid, or kFarther times as far from the rows'
  // mean as they are.
  float unusual = 1;
};

struct SegmentHead {
  // Ids are 32 bits wide, and a filter is copied into a bitmap of the whole span.
  static constexpr std::int64_t kMaxSpan = std::int64_t{1} << 31;

  RowRange span() const { return {sources.front().range.begin, sources.back().range.end}; }
  ListLayout layout() const;
  std::size_t bytes() const;
  // A code's error grows with the query's distance from the point that it is taken from. That is
  // the centroid, except where an inner product's query, whose length is about 1, is much nearer to
  // the origin: where the centroid's scale shows it to be longer than about 2.
  bool IsCodedFromOrigin(float centroid_scale) const {
    return metric == Metric::kInnerProduct &&
           centroid_scale * centroid_scale * static_cast<float>(layout().width) > 1.0F / 512;
  }

  std::vector<SegmentSource> sources;  // Ascending and disjoint. There is at least one.
  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  std::int64_t rows = 0;
  // Rows are coded as (row - mean) / scale, rotated.
  std::vector<float> mean;
  float scale = 1;
  float typical_norm = 1;
  // The typical squared cosine between two residuals of a list: 1 / their effective dimension.
  float concentration = 0;
  Cautions cautions;
  // A centroid is exactly its scale times its bytes. The last is the origin, and has the strays:
  // rows that are near no other, or all the rows of a small segment.
  std::vector<float> centroid_scales;
  std::vector<std::int8_t> centroids;
  // By centroid, and those of one from the inside out. Every centroid has one.
  // The last list has the rows that are too far out to be coded, and is usually empty.
  std::vector<ListEntry> lists;
  std::uint32_t ids_crc = 0;
  // For each list, kSampledIds of its ids, evenly spaced. They tell whether a filter follows the
  // lists, without reading all the ids. A file may lack them.
  static constexpr std::size_t kSampledIds = 4;
  std::vector<LocalId> sample;
};

// The start of a segment's file. Its ids follow, and then its lists.
std::string EncodeSegmentHead(const SegmentHead& head);

struct StoredHead {
  SegmentHead head;
  std::int64_t end = 0;  // In the file.
};

[[nodiscard]] Error DamagedCompanion(std::string_view path, std::string_view how);

// Throws kCorrupt, naming the file, or kUnsupported for a later version of the format. With
// about the right dimension, a remote head takes one request.
StoredHead ReadSegmentHead(const File& file, Context& context, std::size_t likely_dimension = 0);

}  // namespace lakesift
