// Finds vectors' nearest centroids by codes of 6 and 7 bits, several times as fast as exactly. The
// errors are a fraction of a percent of the squared distances from `centre`, so that should be
// near. Widths are multiples of 64.
#pragma once

#include <cstdint>
#include <span>

#include "base/buffer.h"
#include "vector/distance.h"

namespace lakesift {

// Positions among some vectors.
using Members = std::span<const std::uint32_t>;

struct RoughRows {
  static constexpr std::size_t kTileRows = 4;

  RoughRows() = default;
  RoughRows(VectorRows vectors, Members members, const float* centre);

  std::size_t count = 0;
  std::size_t width = 0;
  Buffer<std::uint8_t> codes;  // Row by row, for whole tiles.
  Buffer<float> scales;
};

struct RoughCentroids {
  static constexpr std::size_t kGroupSize = 32;

  // There is at least one member.
  RoughCentroids(VectorRows centroids, Members members, const float* centre);

  std::size_t count = 0;
  Buffer<std::int8_t> codes;  // For each group and each four dimensions, four bytes a centroid.
  Buffer<float> scales;
  Buffer<float> squares;
  Buffer<std::int32_t> offsets;  // Cancel what makes the rows' codes unsigned.
};

// For each row, a position among the centroids' members. Both have the same centre.
void FindRoughNearest(const RoughRows& rows, const RoughCentroids& centroids, std::uint32_t* out);

}  // namespace lakesift
