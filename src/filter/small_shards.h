// Runs of small scalar index shards, which many small builds or partitions leave, and their merged
// copies in the cache.
#pragma once

#include <span>
#include <vector>

#include "filter/filter_column.h"
#include "scalar_index/merged_shards.h"

namespace lakesift {

// `shards` are those of one kind, and start at position `first` of their column's.
ShardsOfKind GroupShards(std::span<const FreshShard> shards, std::size_t first);

// One choice for all the shards of a run.
IndexChoice ChooseIndexForRun(const Schema& schema, const FilterColumn& column, const PartRun& run,
                              const ColumnTest& test, ScalarIndexUse index_use);

// For the runs that hold some of `wanted`. A copy is made only of shards that earlier lookups have
// opened.
std::vector<PartRun::Copy<MergedShards>> MergedShardsFor(const FilterColumn& column,
                                                         const ShardsOfKind& shards,
                                                         const RowSet& wanted, Context& context);

}  // namespace lakesift
