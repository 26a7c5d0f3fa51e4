#include "distributed/search_split.h"

#include <algorithm>

#include "distributed/column_part.h"
#include "distributed/row_parts.h"

namespace lakesift {
namespace {

// The size of index that a worker is expected to keep in its cache.
constexpr std::int64_t kBytesPerWorker = std::int64_t{1} << 30;

// How many of the executor's slots get rows of their own. The others repeat those rows for other
// queries.
//
// Every part must meet the recall target by itself, so parts together probe more than one search
// would. A batch that can fill the slots with its queries takes only the parts that memory needs.
std::int64_t CountRowSlots(std::int64_t slots, std::size_t query_count, std::int64_t bytes) {
  const auto query_slices = static_cast<std::int64_t>(query_count / kFewestQueriesPerTask);
  std::int64_t row_slots = std::max(slots / std::max<std::int64_t>(query_slices, 1),
                                    std::min(bytes / kBytesPerWorker + 1, slots));
  while (slots % row_slots != 0) ++row_slots;
  return row_slots;
}

}  // namespace

SearchSplit SearchSplit::Make(const Driver& driver, const SearchPlan& plan, std::size_t query_count,
                              const FilterRecipe& recipe) {
  const TableSnapshot& snapshot = driver.snapshot();
  const ExecutorSettings& settings = driver.settings();
  SearchSplit split;
  std::vector<RowRange> shard_ranges;
  std::int64_t indexed_rows = 0;
  std::int64_t bytes = 0;
  for (const ShardEntry& shard : plan.column->shards.entries) {
    if (!plan.Uses(shard)) continue;
    shard_ranges.push_back(shard.range);
    split.has_compressed_shards = split.has_compressed_shards || shard.compressed;
    indexed_rows += shard.range.size();
    bytes += shard.file.size();
  }
  const std::int64_t raw_rows =
      std::max<std::int64_t>(snapshot.stored_rows().size() - indexed_rows, 0);
  bytes += raw_rows * static_cast<std::int64_t>(plan.dimension * sizeof(float));

  const std::int64_t row_slots = CountRowSlots(settings.slots, query_count, bytes);
  const std::vector<RowRange>& ranges = split.ranges =
      SplitRows(snapshot, std::move(shard_ranges), CountParts(snapshot, settings, row_slots));
  split.tasks_per_part =
      SliceEvenly(query_count, settings.slots / std::ssize(ranges), kFewestQueriesPerTask).size();

  std::vector<std::vector<const ShardEntry*>> shards(ranges.size());
  for (const ShardEntry& shard : plan.column->shards.entries) {
    if (plan.Uses(shard))
      shards[PartsIn(ranges, shard.range).data() - ranges.data()].push_back(&shard);
  }
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    // Only `indexed_only` asks which rows an index covers.
    const RowSet rows = plan.options->indexed_only ? StoredRowsIn(snapshot, ranges[i]) : RowSet();
    split.parts.push_back({shards[i].size(), EncodeColumnPart(*plan.column, shards[i], rows),
                           EncodeRecipe(snapshot, ranges[i], recipe)});
  }

  if (plan.predicate && plan.scalar_index_use != ScalarIndexUse::kNever)
    split.sharing = PlanSharing(driver, *plan.predicate, ranges, split.tasks_per_part);
  return split;
}

}  // namespace lakesift
