// Finds each vector's nearest centroid by squared L2. Lower bounds from the centroids' 8-bit codes
// prune most exact distances.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/context.h"
#include "vector/distance.h"

namespace lakesift {

// One entry for each vector.
struct Assignment {
  Buffer<std::uint32_t> lists;
  Buffer<float> distances;  // Squared, to that list's centroid.
};

// There is at least one centroid. Of those that are equally near, the first is chosen. Runs on all
// threads.
Assignment AssignToCentroids(VectorRows vectors, VectorRows centroids, Context& context);

// The reverse of Assignment::lists: the positions of each list's vectors, ascending.
class ListMembers {
 public:
  ListMembers(std::span<const std::uint32_t> lists, std::size_t list_count);

  std::span<const std::uint32_t> operator[](std::size_t list) const {
    return {members_.data() + starts_[list], members_.data() + starts_[list + 1]};
  }

 private:
  std::vector<std::size_t> starts_;
  Buffer<std::uint32_t> members_;
};

}  // namespace lakesift
