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

// The rows of the shards that a route uses, and the bytes that searching all rows takes.
struct RouteExtent {
  std::vector<RowRange> shards;
  std::int64_t bytes = 0;
};

RouteExtent ExtentOf(const TableSnapshot& snapshot, const SearchPlan& plan) {
  RouteExtent extent;
  std::int64_t raw_rows = snapshot.stored_rows().size();
  const auto add = [&](const auto& shard) {
    extent.shards.push_back(shard.range);
    extent.bytes += shard.file.size();
    raw_rows -= std::min(raw_rows, shard.range.size());
  };
  if (plan.text) {
    std::ranges::for_each(plan.text->shards, add);
  } else {
    for (const ShardEntry& shard : plan.column->shards.entries) {
      if (plan.Uses(shard)) add(shard);
    }
  }
  extent.bytes += raw_rows * static_cast<std::int64_t>(plan.dimension * sizeof(float));
  return extent;
}

// A worker works a text column out for itself, since its statistics reach beyond the part.
void AddColumn(const TableSnapshot& snapshot, const SearchPlan& plan, SearchSplit& split) {
  if (plan.text) {
    for (SearchSplit::Part& part : split.parts) part.columns.emplace_back();
    return;
  }
  const std::vector<RowRange>& ranges = split.ranges;
  std::vector<std::vector<const ShardEntry*>> shards(ranges.size());
  for (const ShardEntry& shard : plan.column->shards.entries) {
    if (plan.Uses(shard))
      shards[PartsIn(ranges, shard.range).data() - ranges.data()].push_back(&shard);
  }
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    // Only `indexed_only` asks which rows an index covers.
    const RowSet rows = plan.options->indexed_only ? StoredRowsIn(snapshot, ranges[i]) : RowSet();
    split.parts[i].columns.push_back(EncodeColumnPart(*plan.column, shards[i], rows));
  }
}

}  // namespace

SearchSplit SearchSplit::Make(const Driver& driver, std::span<const RouteBatch> routes,
                              const FilterRecipe& recipe) {
  const TableSnapshot& snapshot = driver.snapshot();
  const ExecutorSettings& settings = driver.settings();
  const std::size_t query_count = routes.front().queries.size();
  RouteExtent all;
  for (const RouteBatch& route : routes) {
    const RouteExtent extent = ExtentOf(snapshot, *route.plan);
    all.shards.insert(all.shards.end(), extent.shards.begin(), extent.shards.end());
    all.bytes += extent.bytes;
  }

  SearchSplit split;
  const std::int64_t row_slots = CountRowSlots(settings.slots, query_count, all.bytes);
  const std::vector<RowRange>& ranges = split.ranges =
      SplitRows(snapshot, all.shards, CountParts(snapshot, settings, row_slots));
  split.tasks_per_part =
      SliceEvenly(query_count, settings.slots / std::ssize(ranges), kFewestQueriesPerTask).size();
  for (const RowRange range : ranges)
    split.parts.push_back({.recipe = EncodeRecipe(snapshot, range, recipe)});
  for (const RowRange shard : all.shards)
    ++split.parts[PartsIn(ranges, shard).data() - ranges.data()].shard_count;
  for (const RouteBatch& route : routes) AddColumn(snapshot, *route.plan, split);

  const SearchPlan& plan = *routes.front().plan;
  if (plan.predicate && plan.scalar_index_use != ScalarIndexUse::kNever)
    split.sharing = PlanSharing(driver, *plan.predicate, ranges, split.tasks_per_part);
  return split;
}

}  // namespace lakesift
