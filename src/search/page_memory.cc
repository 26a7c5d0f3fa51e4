#include "search/page_memory.h"

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "base/byte_writer.h"

namespace lakesift {
namespace {

struct GivenPages {
  std::size_t bytes() const { return keys.size() * sizeof(RankKey); }

  std::vector<RankKey> keys;
};

// It spares the lookups in a process whose indexes were always ready.
std::atomic<bool> has_remembered{false};

template <typename T>
std::string_view BytesOf(std::span<const T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

// Equal for the pages of one search's route. It is not the snapshot's cache owner, which differs
// between a snapshot that was loaded in part and the whole of it.
CacheOwner IdOfSearch(const TableSnapshot& snapshot, const SearchPlan& plan) {
  const SearchOptions& options = *plan.options;
  const Where& where = options.where;
  std::string numbers;
  AppendLe(numbers, snapshot.id().value_or(0));
  AppendLe(numbers, plan.text ? plan.text->field.id : plan.column->field.id);
  AppendLe(numbers, plan.role.limit.value_or(0));
  AppendLe(numbers, plan.role.weight);
  AppendLe(numbers, plan.k);
  AppendLe(numbers, plan.recall);
  AppendLe(numbers, plan.radius);
  AppendLe(numbers, options.refine.value_or(-1));
  AppendLe(numbers, options.indexed_only);
  AppendLe(numbers, where.row_ids.has_value());
  AppendLe(numbers, where.filter.get());
  const CacheOwner id = (plan.text ? CacheOwner() : plan.column->shards.id)
                            .With(numbers)
                            .With(options.group_by.value_or(""))
                            .With(where.predicate.value_or(""))
                            .With(KeyOfParameters(where.params));
  return where.row_ids ? id.With(BytesOf<std::int64_t>(*where.row_ids)) : id;
}

}  // namespace

bool PageMemory::is_in_use() const {
  const auto is_repeatable = [](const SearchPlan* plan) {
    return plan->exact || plan->nprobe || plan->shard_use == ShardUse::kNone || plan->k == kAllRows;
  };
  return !std::ranges::all_of(routes_, is_repeatable, &RouteBatch::plan) &&
         (is_provisional_ || has_remembered.load(std::memory_order_relaxed));
}

std::vector<RankKey> PageMemory::Recall(std::size_t query) {
  const auto given = Cache::Global().Find<GivenPages>(KeyOf(query));
  return given != nullptr ? given->keys : std::vector<RankKey>();
}

void PageMemory::Update(std::size_t query, std::vector<RankKey> keys) {
  const CacheKey key = KeyOf(query);
  // A first page starts anew, and a later one goes on from what is remembered.
  const bool was_remembered = Cache::Global().Erase<GivenPages>(key);
  if (!is_provisional_ && !(was_remembered && routes_.front().plan->offset > 0)) return;
  // A batch so large is hardly paged, and must not crowd the index out.
  constexpr std::int64_t kCacheBytesPerKeptByte = 256;
  bytes_kept_ += std::ssize(keys) * std::int64_t{sizeof(RankKey)};
  if (bytes_kept_ > Cache::Global().capacity() / kCacheBytesPerKeptByte) return;
  has_remembered.store(true, std::memory_order_relaxed);
  Cache::Global().Insert(key, GivenPages{std::move(keys)});
}

CacheKey PageMemory::KeyOf(std::size_t query) {
  if (!search_id_) {
    search_id_ = CacheOwner().With(FusionName(fusion_));
    for (const RouteBatch& route : routes_)
      search_id_ = search_id_->With(IdOfSearch(snapshot_, *route.plan));
  }
  const QueryFilter& filter = routes_.front().queries[query].filter;
  CacheOwner id = search_id_->With(BytesOf(filter.excluded));
  for (const auto& [plan, queries] : routes_)
    id =
        id.With(BytesOf<float>({queries[query].vector, plan->dimension})).With(queries[query].text);
  return {filter.condition != nullptr ? id.With(KeyOfParameters(filter.condition->params)) : id};
}

}  // namespace lakesift
