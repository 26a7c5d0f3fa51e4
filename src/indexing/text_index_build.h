// Builds the full-text index file of one row range. It plans no ranges and commits nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/context.h"
#include "base/ids.h"
#include "table/table_snapshot.h"
#include "text/text_options.h"
#include "write/commit.h"

namespace lakesift {

// Into how many equal shards to cut `rows`, which are stored rows. It reads their files' footers.
std::int64_t CountTextShards(const TableSnapshot& snapshot, const Field& field, RowRange rows,
                             Context& context);

// Is told how many more rows of a shard are done.
using RowsDone = std::function<void(std::int64_t)>;

// Indexes the live rows of `rows`. There is one file, even if they are all NULL, and none if no row
// is live. `advance` may be empty.
std::vector<NewIndexFile> BuildTextIndex(const TableSnapshot& snapshot, const Field& field,
                                         const TextOptions& options, RowRange rows, NewFiles& files,
                                         const RowsDone& advance, Context& context);

}  // namespace lakesift
