// The order in which a batch of queries visits cells.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "ivf/cell_set.h"

namespace lakesift {

// A key for each query and cell, of which lower is better. A cell that is taken gets kExcluded.
class CellRanking {
 public:
  // The keys start as the distances to the centroids.
  CellRanking(const CellSet& cells, Metric metric, std::span<const IndexQuery> queries);

  std::span<float> keys(std::size_t query) { return {&keys_[query * cell_count_], cell_count_}; }
  std::span<float> keys(std::size_t query, const CentroidGroup& group) {
    return keys(query).subspan(group.first_cell, group.centroids.count);
  }

  // Append the best `count` cells to `taken`, best first: of all whose key is at most `limit`, or
  // of one group.
  void Take(std::size_t query, std::size_t count, float limit, std::vector<std::uint32_t>& taken);
  void Take(std::size_t query, std::size_t count, const CentroidGroup& group,
            std::vector<std::uint32_t>& taken);

 private:
  std::size_t cell_count_;
  Buffer<float> keys_;
};

}  // namespace lakesift
