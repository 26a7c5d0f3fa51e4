#include "companion/segment_layout.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "base/log.h"
#include "companion/derivation.h"
#include "companion/segment_builder.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

class Matcher {
 public:
  explicit Matcher(SegmentLayout& layout) : layout_(layout) {
    for (const ShardEntry& shard : layout.shards->entries) waiting_[SourceFor(shard).name] = &shard;
  }

  bool IsWaiting(const ShardEntry& shard) const { return waiting_.contains(SourceFor(shard).name); }

  // A stored segment, at the row ids that the snapshot gives its sources.
  std::shared_ptr<const Segment> Place(const std::shared_ptr<const Segment>& segment) const {
    for (const SegmentSource& source : segment->head().sources) {
      const auto found = waiting_.find(source.name);
      if (found == waiting_.end()) continue;
      const std::int64_t shift = found->second->range.begin - source.range.begin;
      const bool is_possible = segment->head().span().begin.value + shift >= 0;
      return shift != 0 && is_possible ? segment->Shifted(shift) : segment;
    }
    return segment;
  }

  // Gives the segment those of its sources that have none yet. Returns whether there is any.
  bool Add(const std::shared_ptr<const Segment>& segment, std::size_t dimension) {
    const SegmentHead& head = segment->head();
    SegmentUse use{.segment = segment, .serves_all_sources = true};
    for (const SegmentSource& source : head.sources) {
      const auto found = waiting_.find(source.name);
      const bool matches = found != waiting_.end() && SourceFor(*found->second) == source &&
                           found->second->metric == head.metric && dimension == head.dimension;
      const ShardEntry* shard = use.shards.emplace_back(matches ? found->second : nullptr);
      use.source_rows += source.range.size();
      use.serves_all_sources &= matches && shard->serves_whole_range;
      if (!matches) continue;
      waiting_.erase(found);
      use.served |= shard->served;
    }
    if (use.served.empty()) return false;
    layout_.body_bytes += static_cast<std::int64_t>(segment->body_bytes());
    layout_.segments.push_back(std::move(use));
    return true;
  }

 private:
  SegmentLayout& layout_;
  std::map<std::string, const ShardEntry*> waiting_;
};

SegmentLayout MakeLayout(const std::shared_ptr<const ShardList>& shards, Context& context) {
  SegmentLayout layout{.id = shards->instance, .shards = shards, .derivations = DerivationCount()};
  std::vector<std::shared_ptr<const Segment>> stored(shards->companions.size());
  ParallelFor(stored.size(), [&](std::size_t i) {
    try {
      stored[i] = Segment::Open(shards->companions[i], context, shards->dimension);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      LogWarning(fmt::format("a later release's companion file is set aside: {}", error.what()));
    }
  });
  Matcher matcher(layout);
  for (const auto& segment : stored) {
    if (segment != nullptr) matcher.Add(matcher.Place(segment), shards->dimension);
  }
  for (const ShardEntry& shard : shards->entries) {
    if (!matcher.IsWaiting(shard)) continue;
    const auto segment = FindDerivedSegment(shard);
    if (segment == nullptr || !matcher.Add(segment, shards->dimension)) continue;
    layout.derived.push_back(segment->id());
    layout.id = layout.id.With(segment->id());
  }
  ShardList uncovered{.dimension = shards->dimension};
  for (const ShardEntry& shard : shards->entries) {
    if (matcher.IsWaiting(shard)) uncovered.Add(shard);
  }
  layout.uncovered = std::make_shared<const ShardList>(std::move(uncovered));
  return layout;
}

bool IsCurrent(const SegmentLayout& layout) {
  // The lookups also mark the segments as in use.
  for (const SegmentUse& use : layout.segments) Cache::Global().Find<Segment>({use.segment->id()});
  return (layout.uncovered->entries.empty() || layout.derivations == DerivationCount()) &&
         std::ranges::all_of(layout.derived, IsDerivedSegmentCached);
}

}  // namespace

std::shared_ptr<const SegmentLayout> SegmentLayout::Of(
    const std::shared_ptr<const ShardList>& shards, Context& context) {
  const CacheKey key{shards->instance};
  if (auto found = Cache::Global().Find<SegmentLayout>(key)) {
    if (IsCurrent(*found)) return found;
    Cache::Global().Erase<SegmentLayout>(key);
  }
  return Cache::Global().GetOrLoad<SegmentLayout>(key, context,
                                                  [&] { return MakeLayout(shards, context); });
}

std::size_t SegmentLayout::bytes() const {
  std::size_t total = uncovered->bytes();
  for (const SegmentUse& use : segments)
    total += sizeof(use) + use.shards.size() * sizeof(void*) + use.served.bytes();
  return total;
}

}  // namespace lakesift
