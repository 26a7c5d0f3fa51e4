// Retrieves and refines within one scope, for queries that all have its allow-list.
#pragma once

#include "search/part_search.h"

namespace lakesift {

// Of a query's filter, only `excluded` counts. It fills all of the report but its filter and
// coverage.
PartResult SearchInScope(const SnapshotPart& part, const SearchPlan& plan, const SearchScope& scope,
                         QueryBatch queries, const PartRequest& request, StageClock& clock,
                         Context& context);

}  // namespace lakesift
