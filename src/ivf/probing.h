// Decides which cells each query visits. `cells` is not empty.
#pragma once

#include <span>

#include "ivf/cell_scan.h"
#include "ivf/strategy.h"

namespace lakesift {

// Visits the lists of these ranks in every shard.
void ProbeByRank(const CellSet& cells, ListRanks lists, std::span<const IndexQuery> queries,
                 Context& context);

// Visits cells in rounds, nearest first, until doubling them adds too little to matter to `recall`.
// A round depends only on the hits of the rounds before it, so the number of threads does not
// change the answer. The metric is not the inner product.
void ProbeByDoubling(const CellSet& cells, std::size_t k, double recall,
                     std::span<const IndexQuery> queries, Context& context);

}  // namespace lakesift
