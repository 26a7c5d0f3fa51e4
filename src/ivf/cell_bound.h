// How near to a query a cell's rows are likely to come.
//
// A row lies at an offset r from its centroid. It comes near to the query only as far as r points
// towards it, and in many dimensions the cosine of that angle is seldom high. Given a `reach` for
// that cosine and the cell's radius, the law of cosines gives a bound, and a search can stop at the
// first cell whose bound is beyond its k-th distance. Calibration finds the reach that a recall
// needs.
#pragma once

#include <span>

#include "lakesift/metric.h"

namespace lakesift {

// Cosine vectors have length 1, where half the squared distance is the cosine distance.
inline Metric CentroidMetric(Metric metric) {
  return metric == Metric::kCosine ? Metric::kL2 : metric;
}

struct CellGeometry {
  Metric metric = Metric::kL2;
  float query_norm = 0;

  // Turns distances to centroids, by CentroidMetric, into finite bounds, which fall as the reach
  // grows.
  void ToBounds(std::span<float> to_centroids, std::span<const float> radii, float reach) const;
  // The least reach at which a cell's bound is at most `distance`.
  float LeastReach(float to_centroid, float radius, float distance) const;
};

}  // namespace lakesift
