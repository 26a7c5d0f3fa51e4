// Makes one segment of a large one and those that borrowed its centroids, by moving their codes. A
// search then ranks each centroid once, and scans full groups.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "companion/segment.h"

namespace lakesift {

struct JoinPart {
  std::shared_ptr<const Segment> segment;  // Of a file.
  // For each source, the rows that it is listed for now. The codes of one that has none are
  // dropped.
  std::vector<std::optional<RowRange>> ranges;
};

// Whether their codes mean the same.
bool HaveSameSpace(const SegmentHead& a, const SegmentHead& b);

// The sources that remain, ascending.
std::vector<SegmentSource> JoinedSources(std::span<const JoinPart> parts);

// The parts have the same space, and their ranges can be one segment's. The result has the first
// one's calibration.
Segment JoinSegments(std::span<const JoinPart> parts, Context& context);

}  // namespace lakesift
