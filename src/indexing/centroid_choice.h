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

// The lists for `vectors` vectors whose centroids `shards` files repeat: a power of two near the
// square root, but few enough that a file averages 64 vectors in each.
std::size_t DefaultListCount(std::int64_t vectors, std::size_t shards);

// Samples the shards' live rows, checking each as ColumnVectors::Read does. Returns the centroids
// of a fresh index of the column if they suit the sample, else new ones; none if there is no
// vector. The same rows and options give the same centroids.
std::vector<float> ChooseCentroids(const ColumnVectors& column, const IvfOptions& options,
                                   std::span<const RowRange> shards, Context& context);

}  // namespace lakesift
