#include "search/scope.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/errors.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

// Laying an allow-list out by slot costs a step for each allowed row. Testing ids as lists are
// probed costs a cheaper one for each row of those lists, which is less unless few are allowed.
constexpr std::int64_t kSparseShare = 32;

void AddShard(SearchScope& scope, Shard shard,
              std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t>& group_numbers) {
  const IvfFile& file = shard.file();
  const CacheOwner& id = file.centroids_id();
  const auto [number, is_new] = group_numbers.try_emplace({id.high, id.low}, scope.groups.size());
  if (is_new) {
    scope.groups.push_back({file.centroids(), id, scope.cell_count, {}});
    scope.cell_count += static_cast<std::uint32_t>(file.list_count());
  }
  scope.groups[number->second].shards.push_back(static_cast<std::uint32_t>(scope.shards.size()));
  scope.compressed_shards += file.codec() != nullptr ? 1 : 0;
  scope.shard_rows += shard.range().size();
  scope.shard_bytes += file.file().size();
  scope.shards.push_back(std::move(shard));
}

void AddShards(SearchScope& scope, std::vector<std::optional<Shard>>& shards) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> group_numbers;
  scope.shards.reserve(shards.size());
  for (std::optional<Shard>& shard : shards) {
    if (shard) AddShard(scope, std::move(*shard), group_numbers);
  }
}

}  // namespace

SearchScope SearchScope::Make(const SearchPlan& plan, const RowSet& allowed, bool reused,
                              Context& context) {
  const std::vector<ShardEntry>& entries = plan.column->shards;
  std::vector<std::optional<Shard>> shards(entries.size());
  std::vector<std::int64_t> counts(entries.size());
  ParallelFor(entries.size(), [&](std::size_t i) {
    const ShardEntry& entry = entries[i];
    if (!plan.Uses(entry)) return;
    const RowSet narrowed = entry.serves_whole_range ? RowSet() : allowed & entry.served;
    const RowSet& rows = entry.serves_whole_range ? allowed : narrowed;
    counts[i] = rows.CountIn(entry.range);
    if (counts[i] == 0) return;
    auto file = IvfFile::Open(entry.file, entry.range.size(), context);
    // On a worker, the entry and the plan are what a task says of the file.
    if (file->dimension() != plan.dimension || file->metric() != entry.metric ||
        (file->codec() != nullptr) != entry.compressed) {
      throw Corrupt("{} is not the index that the search was planned with", entry.file.path());
    }
    if (counts[i] == entry.range.size()) {
      shards[i].emplace(std::move(file), entry.range);
    } else {
      const bool by_slot = counts[i] * (reused ? 2 : kSparseShare) <= entry.range.size();
      shards[i].emplace(std::move(file), entry.range, rows, by_slot, context);
    }
  });

  SearchScope scope{.reused = reused};
  AddShards(scope, shards);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    scope.indexed_rows += counts[i];
    scope.skipped_shards += counts[i] == 0 && plan.Uses(entries[i]) ? 1 : 0;
  }
  if (scope.indexed_rows < allowed.size()) {
    scope.raw = plan.indexed_only ? allowed & plan.column->covered : allowed;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (counts[i] > 0) scope.raw -= entries[i].served;
    }
  }
  return scope;
}

SearchScope SearchScope::OfWholeIndex(const VectorColumn& column, Context& context) {
  std::vector<std::optional<Shard>> shards(column.shards.size());
  ParallelFor(shards.size(), [&](std::size_t i) {
    const ShardEntry& entry = column.shards[i];
    shards[i].emplace(IvfFile::Open(entry.file, entry.range.size(), context), entry.range);
  });
  SearchScope scope;
  AddShards(scope, shards);
  scope.indexed_rows = scope.shard_rows;
  return scope;
}

const CentroidGroup& SearchScope::GroupOf(std::uint32_t cell) const {
  return *(std::ranges::upper_bound(groups, cell, {}, &CentroidGroup::first_cell) - 1);
}

std::int64_t SearchScope::RowsOf(std::uint32_t cell) const {
  const CentroidGroup& group = GroupOf(cell);
  std::size_t rows = 0;
  for (const std::uint32_t shard : group.shards)
    rows += shards[shard].file().list_size(cell - group.first_cell);
  return static_cast<std::int64_t>(rows);
}

bool SearchScope::FitsCache() const {
  return shard_bytes + shard_bytes / 4 <= Cache::Global().capacity();
}

std::size_t SearchScope::bytes() const {
  std::size_t total = raw.bytes() + groups.size() * sizeof(CentroidGroup);
  for (const Shard& shard : shards) total += sizeof(shard) + shard.bytes();
  return total;
}

}  // namespace lakesift
