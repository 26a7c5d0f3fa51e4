// The search of one scope for some queries. Results of disjoint scopes can be merged.
#pragma once

#include <span>
#include <vector>

#include "search/strategy.h"
#include "vector/top_k.h"

namespace lakesift {

// Both are best first.
struct Candidates {
  std::vector<Hit> exact;      // At most k.
  std::vector<Hit> estimated;  // From compressed shards: at most the task's pool.
};

struct SearchTask {
  const SearchPlan& plan;
  const SearchScope& scope;
  const Strategy& strategy;
  std::span<const float* const> queries;  // Normalised, for cosine.
  std::size_t pool = 0;
};

// One result for each query.
std::vector<Candidates> RunTask(const TableSnapshot& snapshot, const SearchTask& task,
                                Context& context);

}  // namespace lakesift
