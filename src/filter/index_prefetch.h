// Starts a cold filter's first reads while the snapshot is still being loaded.
#pragma once

#include <span>

#include "expr/predicate.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Fetches the footers of the remote scalar indexes that may have a row for one of the predicate's
// tests, unless they are many. It does not know yet which are fresh, or cheaper than a scan.
void PrefetchScalarIndexes(const Predicate& predicate, const TableFolder& folder,
                           std::span<const IndexEntry> entries, Context& context);

}  // namespace lakesift
