// Scores rows straight from the table's data files, a chunk at a time.
#pragma once

#include <span>

#include "search/plan.h"
#include "vector/block_scorer.h"

namespace lakesift {

void ScanRawRows(const TableSnapshot& snapshot, const SearchPlan& plan, const RowSet& rows,
                 std::span<const BlockQuery> queries, Context& context);

}  // namespace lakesift
