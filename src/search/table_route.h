// Decides whether a cold search reads its few allowed rows from the table, in place of the index.
#pragma once

#include "companion/companion_index.h"
#include "search/plan.h"

namespace lakesift {

// Compares what each way has to fetch, in round trips, requests and bytes. For that it may read the
// footers of the data files that hold the rows.
bool PrefersTable(const TableSnapshot& snapshot, const SearchPlan& plan, const IndexOpener& index,
                  const RowSet& allowed, Context& context);

}  // namespace lakesift
