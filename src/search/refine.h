// Rescores the candidates of compressed shards from the table's own vectors.
#pragma once

#include <span>
#include <vector>

#include "search/task.h"

namespace lakesift {

// How many estimated candidates a query keeps at first.
std::size_t FirstPool(const SearchPlan& plan);

struct Neighbours {
  std::vector<Hit> hits;  // At most k, best first.
  // The estimates' errors show that rows beyond the pool may be among the best too often for the
  // plan's recall. Never set when the plan fixes the factor.
  bool pool_too_small = false;
};

// Gives each query's best rows. The vectors of all queries' candidates are fetched together.
std::vector<Neighbours> Refine(const TableSnapshot& snapshot, const SearchTask& task,
                               std::vector<Candidates> candidates, Context& context);

}  // namespace lakesift
