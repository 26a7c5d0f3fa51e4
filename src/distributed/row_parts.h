// Cuts a snapshot's rows into the parts that tasks work on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lakesift/executor.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Fewer rows take less time to search or index than a task takes to send.
inline constexpr std::int64_t kFewestRowsPerTask = 1 << 15;

// How many parts suit `slots` tasks at once, unless `rows_per_task` decides.
std::int64_t CountParts(const TableSnapshot& snapshot, const ExecutorSettings& settings,
                        std::int64_t slots);

// About `count` ascending ranges, and at least one, that hold equal shares of the stored rows.
// None ends inside a range of `unsplittable`, which may overlap and come in any order.
std::vector<RowRange> SplitRows(const TableSnapshot& snapshot, std::vector<RowRange> unsplittable,
                                std::int64_t count);

// Those of `parts` that overlap `rows`.
std::span<const RowRange> PartsIn(std::span<const RowRange> parts, RowRange rows);

}  // namespace lakesift
