#pragma once

#include <cstdint>
#include <optional>

#include "base/context.h"
#include "lakesift/options.h"
#include "table/table_store.h"

namespace lakesift {

// Commits the files and deletions of the snapshot or tag that `options` names, with today's indexes
// brought up to date for them. If the newest snapshot has just those, it returns that one's id.
std::optional<std::int64_t> Restore(const TableStore& store, const RestoreOptions& options,
                                    Context& context);

}  // namespace lakesift
