// The step of an IVF build that comes before its tasks: one set of centroids for all its shards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/context.h"
#include "base/ids.h"
#include "indexing/column_vectors.h"
#include "indexing/ivf_options.h"

namespace lakesift {

// The default nlist for `vectors` vectors in `shards` files with the same centroids: a power of two
// near the square root, but small enough that a file's lists average at least 64 vectors.
std::size_t DefaultListCount(std::int64_t vectors, std::size_t shards);

// Samples the shards' live rows, checking each as ColumnVectors::Read does. Returns the centroids
// of a fresh index of the column if they suit the sample, else new ones; none if there is no
// vector. The same rows and options give the same centroids.
std::vector<float> ChooseCentroids(const ColumnVectors& column, const IvfOptions& options,
                                   std::span<const RowRange> shards, Context& context);

}  // namespace lakesift
