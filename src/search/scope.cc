#include "search/scope.h"

#include <algorithm>
#include <utility>

#include "companion/companion_index.h"
#include "search/table_route.h"

namespace lakesift {
namespace {

// Those of `rows` that are left once the plan's shards have taken theirs.
RowSet Unindexed(const SearchPlan& plan, RowSet rows) {
  const std::vector<ShardEntry>& shards = plan.column->shards.entries;
  if (std::ranges::all_of(shards, [&](const ShardEntry& shard) { return plan.Uses(shard); }))
    return std::move(rows -= plan.column->shards.served);
  for (const ShardEntry& shard : shards) {
    if (plan.Uses(shard)) rows -= shard.served;
  }
  return rows;
}

RowSet RawRows(const SearchPlan& plan, RowSet unindexed) {
  // A fresh index that the plan cannot search, such as a Lumina one, still counts as an index.
  if (plan.options->indexed_only) unindexed &= plan.column->covered;
  return unindexed;
}

IndexOpener OpenerFor(const SearchPlan& plan, Context& context) {
  return {{plan.column, &plan.column->shards}, plan, context};
}

SearchScope MakeScope(const TableSnapshot& snapshot, const SearchPlan& plan,
                      const IndexOpener& opener, const RowSet& allowed, Reuse reuse,
                      Context& context, bool may_bypass_index = true) {
  if (may_bypass_index && PrefersTable(snapshot, plan, opener, allowed, context))
    return {opener.Open({}, Reuse::kNone, context), RawRows(plan, allowed),
            /*bypasses_index=*/true, /*is_provisional=*/true};
  SearchScope scope{opener.Open(allowed, reuse, context)};
  scope.is_provisional = opener.is_cold() || scope.index->summary().awaits_codes;
  if (scope.index->summary().allowed_rows < allowed.size())
    scope.raw = RawRows(plan, Unindexed(plan, allowed));
  return scope;
}

}  // namespace

Reuse ReuseFor(std::size_t query_count) {
  // From this many queries on, preparing the allow-list costs less than it saves them.
  constexpr std::size_t kLargeBatch = 64;
  return query_count >= kLargeBatch ? Reuse::kLargeBatch : Reuse::kNone;
}

SearchScope SearchScope::Make(const TableSnapshot& snapshot, const SearchPlan& plan,
                              const RowSet& allowed, Reuse reuse, Context& context,
                              bool may_bypass_index) {
  return MakeScope(snapshot, plan, OpenerFor(plan, context), allowed, reuse, context,
                   may_bypass_index);
}

std::shared_ptr<const SearchScope> SearchScope::Cached(const TableSnapshot& snapshot,
                                                       const SearchPlan& plan,
                                                       const PreparedFilter* prepared,
                                                       Context& context) {
  const IndexOpener opener = OpenerFor(plan, context);
  const CacheOwner owner = plan.column->id.With(opener.id());
  const CacheKey key{prepared != nullptr ? owner.With(prepared->id) : owner,
                     plan.options->indexed_only ? 1 : 0};
  return Cache::Global().GetOrLoad<SearchScope>(key, context, [&] {
    if (prepared != nullptr)
      return MakeScope(snapshot, plan, opener, prepared->rows, Reuse::kLaterCalls, context);
    // Nearly all rows are live, so no layout or copy of them would pay.
    return MakeScope(snapshot, plan, opener,
                     AllowedRows(snapshot, {}, nullptr, ScalarIndexUse::kNever, context),
                     Reuse::kNone, context);
  });
}

Coverage Coverage::Of(const TableSnapshot& snapshot, const SearchPlan& plan, RowRange range,
                      const Context& context) {
  Context uncounted = context.WithOwnCounters();  // Explain reports only the search's reads.
  const RowSet stored = StoredRowsIn(snapshot, range);
  const RowSet live = snapshot.LiveRows(stored, uncounted);
  Coverage coverage{.deleted = stored.size() - live.size()};
  if (plan.text) {
    for (const TextShard& shard : plan.text->shards)
      coverage.indexed += (live & shard.served).size();
    coverage.raw = (live & plan.text->raw).size();
  } else {
    const RowSet unindexed = Unindexed(plan, live);
    coverage.indexed = live.size() - unindexed.size();
    coverage.raw = RawRows(plan, unindexed).size();
  }
  return coverage;
}

}  // namespace lakesift
