#include "ivf/cell_bound.h"

#include <algorithm>
#include <cmath>

#include "vector/selection.h"

namespace lakesift {

void CellGeometry::ToBounds(std::span<float> to_centroids, std::span<const float> radii,
                            float reach) const {
  const auto apply = [&](const auto& bound) {
    float* __restrict keys = to_centroids.data();
    for (std::size_t i = 0; i < to_centroids.size(); ++i) {
      const float key = bound(keys[i], radii[i]);
      keys[i] = std::abs(key) <= kNoLimit ? key : -kNoLimit;  // An overflow rules nothing out.
    }
  };
  const float scale = metric == Metric::kCosine ? 0.5F : 1;
  if (metric == Metric::kInnerProduct) {
    apply([gain = reach * query_norm](float to_centroid, float radius) {
      return to_centroid - gain * radius;
    });
  } else if (reach < 0) {
    apply([=](float to_centroid, float) { return scale * (1 + reach * reach) * to_centroid; });
  } else {
    apply([=](float to_centroid, float radius) {
      const float along = reach * std::sqrt(to_centroid);
      const float offset = along < radius ? along : radius;  // The length of r that comes nearest.
      return scale * (to_centroid + offset * (offset - 2 * along));
    });
  }
}

float CellGeometry::LeastReach(float to_centroid, float radius, float distance) const {
  constexpr float kTiny = 1e-30F;
  if (metric == Metric::kInnerProduct)
    return (to_centroid - distance) / std::max(query_norm * radius, kTiny);
  const float gain = to_centroid - (metric == Metric::kCosine ? 2 * distance : distance);
  const float apart = std::max(std::sqrt(to_centroid), kTiny);
  if (gain <= radius * radius) return std::copysign(std::sqrt(std::abs(gain)), gain) / apart;
  return (gain + radius * radius) / std::max(2 * apart * radius, kTiny);
}

}  // namespace lakesift
