// Reranking: rescores the candidates of compressed shards from the table's own vectors.
#pragma once

#include <span>
#include <vector>

#include "search/candidates.h"
#include "search/plan.h"
#include "search/query_batch.h"

namespace lakesift {

// The pool is how many estimated candidates a query keeps. This is its size in the first round.
std::size_t FirstPool(const SearchPlan& plan);
// For the queries whose pool proved too small.
std::size_t NextPool(const SearchPlan& plan, std::size_t pool);

struct Neighbours {
  std::vector<Hit> hits;  // At most k, best first.
  // The estimates' errors show that rows beyond the pool may be among the best too often for the
  // plan's recall. Never set when the plan fixes the factor.
  bool pool_too_small = false;
};

// Whether RefineCandidates would read the table.
bool NeedsRescoring(const SearchPlan& plan, std::span<const Candidates> candidates);

// For each query, its estimated candidates in their order, with exact distances. A row without a
// usable vector gets kExcluded, which no collector takes.
std::vector<std::vector<Hit>> MeasureCandidates(const TableSnapshot& snapshot,
                                                const SearchPlan& plan, QueryBatch queries,
                                                std::span<const Candidates> candidates,
                                                Context& context);

// Gives each query's best rows. The vectors of all queries' candidates are fetched together.
std::vector<Neighbours> RefineCandidates(const TableSnapshot& snapshot, const SearchPlan& plan,
                                         QueryBatch queries, std::vector<Candidates> candidates,
                                         std::size_t pool, Context& context);

}  // namespace lakesift
