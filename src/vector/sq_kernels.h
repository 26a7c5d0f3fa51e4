// The loops over a vector's components that IVF-SQ needs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lakesift/metric.h"
#include "vector/compressed_levels.h"

namespace lakesift {

// The values that one list can store: middle + (level - kMiddleLevel) * step. Measuring from the
// middle keeps the terms of a distance small, and so their rounding errors.
struct SqGrid {
  static constexpr float kMiddleLevel = 128;

  const float* middle = nullptr;
  const float* step = nullptr;
  std::size_t padded_dimension = 0;  // As by PadToLanes.
};

// Fills `weights` for a list. For L2 the weighted levels and `inner` add up to the dot product of
// query and row, both less the middle, and `outer` is the squared length of the former. Otherwise
// they add up to the plain dot product. Both arrays have the grid's padded dimension.
LevelQuery WeighSqQuery(Metric metric, const SqGrid& grid, const float* query, float* weights);

// Widens [low, high] to include vector - centroid.
void WidenSqBounds(const float* vector, const float* centroid, std::size_t dimension, float* low,
                   float* high);

// Sets `levels` to (vector - centroid - low) * inverse_step, rounded and clamped.
void QuantizeSq(const float* vector, const float* centroid, const float* low,
                const float* inverse_step, std::size_t dimension, std::uint8_t* levels);

}  // namespace lakesift
