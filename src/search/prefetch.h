// Starts a cold search's first reads of its indexes while the snapshot is still being loaded.
#pragma once

#include "expr/predicate.h"
#include "lakesift/options.h"
#include "table/table_snapshot.h"

namespace lakesift {

// One that every row passes which the search can have a use for.
Predicate PredicateOfAllRead(const SearchOptions& options, const Schema& schema);

// The arguments must outlive the result.
IndexPrefetch PrefetchForSearch(const Queries& queries, const SearchOptions& options,
                                Context& context);

}  // namespace lakesift
