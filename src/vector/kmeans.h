// Chooses the centroids of an IVF index.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/context.h"
#include "vector/distance.h"

namespace lakesift {

// More sample vectors than this for each centroid add little.
inline constexpr std::size_t kSamplePerCentroid = 256;

// Returns `count` finite centroids, end to end, whose lists are compact and of similar sizes. The
// sample is finite, in random order, and has at least `count` vectors. It is the only source of
// randomness: on one CPU target the same sample gives the same bits with any number of threads.
std::vector<float> TrainCentroids(VectorRows sample, std::size_t count, Context& context);

// The second half of an iteration: it moves the centroids in `values` to the means of the vectors
// that are nearest to them. Those of empty lists, and with `balance` of small ones, split the
// largest.
void UpdateCentroids(VectorRows vectors, std::span<const std::uint32_t> nearest, bool balance,
                     std::span<float> values, Context& context);

}  // namespace lakesift
