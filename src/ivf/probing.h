// Decides which cells each query visits. `cells` is not empty.
#pragma once

#include <span>

#include "ivf/cell_scan.h"
#include "ivf/strategy.h"

namespace lakesift {

// Visits the lists of these ranks in every shard.
void ProbeByRank(const CellSet& cells, ListRanks lists, std::span<const IndexQuery> queries,
                 Context& context);

// Visits cells in rounds, best first, until the strategy's rule for early termination holds. The
// strategy is kCalibrated or kDoubling. A round depends only on the hits of the rounds before it,
// so the number of threads does not change the answer.
void ProbeForRecall(const CellSet& cells, const IndexParams& params, const Strategy& strategy,
                    std::span<const IndexQuery> queries, Context& context);

}  // namespace lakesift
