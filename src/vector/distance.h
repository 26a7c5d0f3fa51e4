// Exact distances. Every final distance comes from here, summed in one order, so that on one CPU
// target a pair of vectors gives the same bits however it is batched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "lakesift/metric.h"

namespace lakesift {

// Vectors of one dimension, end to end.
struct VectorRows {
  const float* values = nullptr;
  std::size_t dimension = 0;
  std::size_t count = 0;

  const float* row(std::size_t i) const { return values + i * dimension; }
};

// out[q * rows.count + r] is the distance from queries[q] to row r. For kCosine both must have
// been normalised. A distance too large for a float is FLT_MAX. Returns false, and gives NaN, only
// where a component is not finite.
bool Distances(Metric metric, std::span<const float* const> queries, VectorRows rows, float* out);

// The same for some rows: out[q * picks.size() + i] is the distance to row picks[i].
bool Distances(Metric metric, std::span<const float* const> queries, VectorRows rows,
               std::span<const std::uint32_t> picks, float* out);

float Norm(std::span<const float> vector);

// Scales a finite vector to length 1. Zero stays zero.
void Normalize(std::span<float> vector);

bool AllFinite(std::span<const float> values);

}  // namespace lakesift
