#include "search/scope.h"

#include "ivf/ivf_index.h"

namespace lakesift {
namespace {

// Those of `rows` that are left once the plan's shards have taken theirs.
RowSet Unindexed(const SearchPlan& plan, RowSet rows) {
  for (const ShardEntry& shard : plan.column->shards.entries) {
    if (plan.Uses(shard)) rows -= shard.served;
  }
  return rows;
}

RowSet RawRows(const SearchPlan& plan, RowSet unindexed) {
  // A fresh index that the plan cannot search, such as a DiskANN one, still counts as an index.
  if (plan.options->indexed_only) unindexed &= plan.column->covered;
  return unindexed;
}

}  // namespace

SearchScope SearchScope::Make(const SearchPlan& plan, const RowSet& allowed, Reuse reuse,
                              Context& context) {
  const std::shared_ptr<const ShardList> shards(plan.column, &plan.column->shards);
  SearchScope scope{OpenIvfIndex(shards, plan, allowed, reuse, context)};
  if (scope.index->summary().allowed_rows < allowed.size())
    scope.raw = RawRows(plan, Unindexed(plan, allowed));
  return scope;
}

std::shared_ptr<const SearchScope> SearchScope::Cached(const TableSnapshot& snapshot,
                                                       const SearchPlan& plan,
                                                       const PreparedFilter* prepared,
                                                       Context& context) {
  const CacheOwner owner =
      prepared != nullptr ? plan.column->id.With(prepared->id) : plan.column->id;
  const CacheKey key{
      owner, static_cast<std::int64_t>(plan.shard_use) * 2 + (plan.options->indexed_only ? 1 : 0),
      static_cast<std::int64_t>(plan.metric)};
  return Cache::Global().GetOrLoad<SearchScope>(key, [&] {
    if (prepared != nullptr) return Make(plan, prepared->rows, Reuse::kLaterCalls, context);
    // Nearly all rows are live, so no layout or copy of them would pay.
    return Make(plan, AllowedRows(snapshot, {}, nullptr, ScalarIndexUse::kNever, context),
                Reuse::kNone, context);
  });
}

Coverage Coverage::Of(const TableSnapshot& snapshot, const SearchPlan& plan, RowRange range,
                      const Context& context) {
  Context uncounted = context.WithOwnCounters();  // Explain reports only the search's reads.
  const RowSet stored = StoredRowsIn(snapshot, range);
  const RowSet live = stored - snapshot.DeletedRows(stored, uncounted);
  const RowSet unindexed = Unindexed(plan, live);
  return {.indexed = live.size() - unindexed.size(),
          .raw = RawRows(plan, unindexed).size(),
          .deleted = stored.size() - live.size()};
}

}  // namespace lakesift
