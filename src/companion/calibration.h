// Measures how far a segment's forecasts can be trusted: its Cautions.
//
// Some of its own vectors are searched in all lists, without a filter and under random ones, and
// so are three kinds of vectors unlike them. Each true neighbour has behind it a share of the
// expected neighbours: those of its list and of the lists that rank worse. A search that tolerates
// more than that share misses it. The caution is the power of ToleranceFor(m) at which m of them
// are missed.
#pragma once

#include <memory>

#include "companion/segment.h"
#include "vector/distance.h"

namespace lakesift {

// The sample is of the segment's vectors, in random order.
Cautions Calibrate(const std::shared_ptr<const Segment>& segment, VectorRows sample,
                   Context& context);

}  // namespace lakesift
