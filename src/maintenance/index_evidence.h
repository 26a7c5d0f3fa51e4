// Finds what IndexHistory could learn only from the snapshots that are about to expire.
#pragma once

#include <cstddef>

#include "maintenance/file_usage.h"
#include "maintenance/holders.h"
#include "table/index_origins.h"

namespace lakesift {

// For the indexes that stay in the branch after the first `expiring` of `holders.snapshots` go, and
// whose freshness can depend on history: those without a `_SOURCE_META`, or on a retyped column.
// It leaves out what is `known` already. `usage` has read all of the holders.
IndexOrigins FindExpiringOrigins(const TableFolder& folder, const Holders& holders,
                                 std::size_t expiring, const FileUsage& usage,
                                 const IndexOrigins& known);

}  // namespace lakesift
