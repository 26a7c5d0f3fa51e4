// Builds and drops a column's global indexes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/context.h"
#include "lakesift/options.h"
#include "table/table_store.h"

namespace lakesift {

// Indexes the rows of the latest snapshot that no index of the kind covers, or covers stale, and
// returns the id of the snapshot that it commits. With no such rows it commits nothing and returns
// the latest id, if there is one. It reads `options.kind` and
// `options.options`; progress and cancellation go through `context`.
std::optional<std::int64_t> CreateIndex(const TableStore& store, std::string_view column,
                                        const IndexOptions& options, Context& context);

// Removes the column's indexes of one kind, or of all, and returns the new snapshot's id. Throws
// kInvalidArgument if it has none.
std::int64_t DropIndex(const TableStore& store, std::string_view column,
                       const std::optional<std::string>& kind, Context& context);

}  // namespace lakesift
