// Searches for queries that have filters of their own: each cohort of them in its own scope.
#pragma once

#include "search/part_search.h"

namespace lakesift {

// As SearchAllowed for each route, with each cohort's filter evaluated once. `shared` holds the
// live rows that pass the shared filter, and `evaluated` is their AllowList. The first report's
// filter is that of the queries' own conjuncts, as one, and extents are summed over the cohorts.
std::vector<PartResult> SearchCohorts(const SnapshotPart& part, std::span<const RouteBatch> routes,
                                      const RowSet& shared, const RowSet* evaluated,
                                      const PartRequest& request, StageClock& clock,
                                      Context& context);

}  // namespace lakesift
