// Retrieves by BM25 within one scope, for queries that all have its allow-list.
#pragma once

#include "search/part_search.h"
#include "search/text_scope.h"

namespace lakesift {

// As SearchAllowed. A hit's distance is its score, negated.
PartResult SearchTextInScope(const TableSnapshot& snapshot, const SearchPlan& plan,
                             const TextScope& scope, QueryBatch queries, const PartRequest& request,
                             StageClock& clock, Context& context);

}  // namespace lakesift
