// Starts a cold search's first reads of its indexes while the snapshot is still being loaded.
#pragma once

#include "lakesift/options.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The arguments must outlive the result.
IndexPrefetch PrefetchForSearch(const SearchOptions& options, Context& context);

}  // namespace lakesift
