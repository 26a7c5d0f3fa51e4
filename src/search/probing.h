// Ranks a scope's cells for each query, and visits them in rounds until the strategy is content.
// A round depends only on the ones before it, so threads and batching do not change the answer.
#pragma once

#include <span>

#include "search/cell_scan.h"
#include "search/strategy.h"

namespace lakesift {

void ProbeShards(const SearchPlan& plan, const SearchScope& scope, const Strategy& strategy,
                 std::span<QueryState> queries, Context& context);

}  // namespace lakesift
