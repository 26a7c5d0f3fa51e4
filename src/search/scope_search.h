// Retrieves and refines within one scope, for queries that all have its allow-list.
#pragma once

#include "search/part_search.h"

namespace lakesift {

// As SearchAllowed, for a route of vectors.
PartResult SearchInScope(const SnapshotPart& part, const SearchPlan& plan, const SearchScope& scope,
                         QueryBatch queries, const PartRequest& request, StageClock& clock,
                         Context& context);

}  // namespace lakesift
