#include "companion/derivation.h"

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "companion/segment_builder.h"
#include "companion/shard_vectors.h"
#include "io/background.h"

namespace lakesift {
namespace {

// A search without codes reads a sixteenth of the shards or more. Remote ones cost more to read
// whole, in comparison, than the cached lists that searches go back to.
constexpr double kLocalSearches = 8;
constexpr double kRemoteSearches = 64;

std::atomic<std::uint64_t> derivation_count{0};

struct SearchCount {
  static constexpr bool kProtected = true;

  std::unique_ptr<std::atomic<double>> searches = std::make_unique<std::atomic<double>>(0);
  // Doubles with each derivation, so that one which fails or is soon evicted is seldom repeated.
  std::unique_ptr<std::atomic<double>> patience = std::make_unique<std::atomic<double>>(1);

  static std::size_t bytes() { return 0; }
};

struct SegmentOfShard {
  static constexpr bool kProtected = true;

  CacheOwner id;

  static std::size_t bytes() { return 0; }
};

// It is cached only while it is being made.
struct Derivation {
  static std::size_t bytes() { return 0; }
};

CacheKey KeyOf(const ShardEntry& shard) { return {shard.file.id(), shard.range.begin.value}; }

void DeriveSegment(std::span<const ShardEntry> shards, std::size_t dimension, Context& context) {
  SegmentHead head{.metric = shards.front().metric, .dimension = dimension};
  for (const ShardEntry& shard : shards) head.sources.push_back(SourceFor(shard));
  Segment segment = BuildSegment(
      std::move(head),
      [&](const BatchVisitor& visit) {
        ReadShardVectors(shards, shards.front().metric, dimension, visit, context);
      },
      context);
  const CacheOwner id = segment.id();
  Cache::Global().Insert({id}, std::move(segment));
  for (const ShardEntry& shard : shards) Cache::Global().Replace(KeyOf(shard), SegmentOfShard{id});
  ++derivation_count;
}

void Derive(const ShardList& list, Context& context) {
  std::vector<ShardEntry> shards;
  for (const ShardEntry& shard : list.entries) {
    if (FindDerivedSegment(shard) == nullptr) shards.push_back(shard);
  }
  std::ranges::stable_sort(shards, {}, [](const ShardEntry& shard) { return shard.range.begin; });
  std::vector<RowRange> ranges(shards.size());
  std::ranges::transform(shards, ranges.begin(), &ShardEntry::range);
  std::span<const ShardEntry> left = shards;
  for (const std::size_t length : GroupIntoSegments(ranges, list.dimension)) {
    DeriveSegment(left.first(length), list.dimension, context);
    left = left.subspan(length);
  }
}

}  // namespace

bool CanDerive(const ShardList& shards) {
  return IsWorthCoding(shards.rows, shards.entries.size(), shards.dimension) &&
         CodesFitCache(SegmentBytes(shards.rows, shards.dimension));
}

void DeriveSegments(const ShardList& shards, Context& context) {
  Cache::Global().GetOrLoad<Derivation>({shards.id}, context, [&] {
    Derive(shards, context);
    return Derivation();
  });
  Cache::Global().Erase<Derivation>({shards.id});
}

void CountUncodedSearches(const std::shared_ptr<const ShardList>& shards, double searches) {
  if (!CanDerive(*shards)) return;
  const auto count =
      Cache::Global().GetOrLoad<SearchCount>({shards->id}, [] { return SearchCount(); });
  const double due = *count->patience * (shards->is_remote() ? kRemoteSearches : kLocalSearches);
  if ((*count->searches += searches) < due) return;
  // If the thread is busy, a later search asks again. If it fails, the searches go on without, and
  // one that meets the same damage reports it.
  TryInBackground([shards, count](Context& context) {
    *count->patience = 2 * *count->patience;
    *count->searches = 0;
    DeriveSegments(*shards, context);
  });
}

std::shared_ptr<const Segment> FindDerivedSegment(const ShardEntry& shard) {
  const auto link = Cache::Global().Find<SegmentOfShard>(KeyOf(shard));
  return link != nullptr ? Cache::Global().Find<Segment>({link->id}) : nullptr;
}

bool IsDerivedSegmentCached(const CacheOwner& id) {
  return Cache::Global().Find<Segment>({id}) != nullptr;
}

std::uint64_t DerivationCount() { return derivation_count; }

}  // namespace lakesift
