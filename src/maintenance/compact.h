#pragma once

#include <cstdint>
#include <optional>

#include "base/context.h"
#include "table/table_store.h"

namespace lakesift {

// Rewrites the files that PlanCompaction chooses, brings the indexes up to date for the result, and
// commits both together, again if that leaves more to gain. Returns the newest snapshot's id. Other
// writers go on meanwhile: rows that they delete stay deleted, and files that they update are left
// for the next time.
std::optional<std::int64_t> Compact(const TableStore& store, bool purge, Context& context);

}  // namespace lakesift
