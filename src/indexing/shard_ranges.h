// Cuts the rows of an index build into shards.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/row_set.h"
#include "lakesift/options.h"
#include "table/table_snapshot.h"

namespace lakesift {

inline constexpr const char* kShardRowsKey = "global-index.row-count-per-shard";

// The maximal ranges of `rows` that stay inside one partition.
std::vector<RowRange> PartitionRuns(const TableSnapshot& snapshot, const RowSet& rows);

// With `asked_rows`, shards end at its multiples, as in Paimon. Otherwise each run is cut into
// equal shards of at most `default_rows`.
std::vector<RowRange> CutIntoShards(const std::vector<RowRange>& runs,
                                    std::optional<std::int64_t> asked_rows,
                                    std::int64_t default_rows);

// The value of kShardRowsKey, but no more than a file can hold.
std::optional<std::int64_t> AskedShardRows(const OptionMap& options);

}  // namespace lakesift
