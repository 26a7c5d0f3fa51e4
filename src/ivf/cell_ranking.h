// The order in which a batch of queries visits cells.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "ivf/cell_set.h"

namespace lakesift {

// A sort key for each query and cell, of which lower is better. A cell that is taken gets
// kExcluded.
class CellRanking {
 public:
  // The keys start as the L2 distances to the centroids, by which Paimon ranks for every metric.
  CellRanking(const CellSet& cells, std::span<const IndexQuery> queries);

  std::span<float> keys(std::size_t query) { return {&keys_[query * cell_count_], cell_count_}; }
  std::span<float> keys(std::size_t query, const CentroidGroup& group) {
    return keys(query).subspan(group.first_cell, group.centroids.count);
  }

  // Appends the best `count` cells to `taken`, best first. They are of
  // one group, if that is given.
  void Take(std::size_t query, std::size_t count, std::vector<std::uint32_t>& taken,
            const CentroidGroup* group = nullptr);

 private:
  std::size_t cell_count_;
  Buffer<float> keys_;
};

}  // namespace lakesift
