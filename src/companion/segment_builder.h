// Makes a segment from vectors, which it reads twice and never holds all at once.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "companion/segment.h"
#include "vector/vector_index.h"

namespace lakesift {

// Finite vectors, normalised for cosine.
struct VectorBatch {
  VectorRows vectors;
  std::span<const RowId> rows;
  std::span<const std::int64_t> offsets;  // In an IVF-FLAT file. Empty for other sources.
};
using BatchVisitor = std::function<void(const VectorBatch&)>;
// Gives the same batches each time.
using VectorSource = std::function<void(const BatchVisitor&)>;

// The batches of a source should have about this size.
inline constexpr std::size_t kVectorBatchBytes = 32 << 20;

// `head` has its sources, metric and dimension. On one CPU target the same vectors give the same
// segment, with any number of threads. A much smaller segment than `donor` takes its centroids and
// calibration if they suit, since few rows would not show the clusters that they belong to.
Segment BuildSegment(SegmentHead head, const VectorSource& source, Context& context,
                     const SegmentHead* donor = nullptr);

// A segment's size, near enough to plan by.
std::int64_t SegmentBytes(std::int64_t rows, std::size_t dimension);

// Whether a segment would search these shards faster than scoring all their rows does.
bool IsWorthCoding(std::int64_t rows, std::size_t shards, std::size_t dimension);

// Whether so many rows are over twice those for which a build makes the segment's centroids.
bool WouldOutgrow(std::int64_t rows, const SegmentHead& head);

// Whether a build can hold the codes of so many rows.
bool FitsOneSegment(std::int64_t rows, std::size_t dimension);

// Cuts ranges that are sorted by their starts into runs that can each be one segment's sources.
// Returns the runs' lengths.
std::vector<std::size_t> GroupIntoSegments(std::span<const RowRange> ranges, std::size_t dimension);

SegmentSource SourceFor(const ShardEntry& shard);

}  // namespace lakesift
