// Searches for queries that have filters of their own: each cohort of them in its own scope.
#pragma once

#include <functional>
#include <memory>

#include "search/part_search.h"

namespace lakesift {

// Gives the scope of the rows that all queries share, for so many queries.
using SharedScope = std::function<std::shared_ptr<const SearchScope>(std::size_t query_count)>;

// As SearchInScope. `shared` holds the live rows that pass the shared filter. The report's filter
// is that of the queries' own conjuncts, as one, and its extent is summed over the cohorts.
PartResult SearchCohorts(const SnapshotPart& part, const SearchPlan& plan, const RowSet& shared,
                         const SharedScope& shared_scope, QueryBatch queries,
                         const PartRequest& request, StageClock& clock, Context& context);

}  // namespace lakesift
