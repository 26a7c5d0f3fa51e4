// Which segment answers for each of a column's shards.
#pragma once

#include <memory>
#include <vector>

#include "companion/segment.h"
#include "vector/vector_index.h"

namespace lakesift {

// A segment, matched with the shards of one snapshot.
struct SegmentUse {
  std::shared_ptr<const Segment> segment;
  // By source. Null where the shard is gone or stale, or has an earlier segment.
  std::vector<const ShardEntry*> shards;
  RowSet served;  // By those shards.
  bool serves_all_sources = false;
  std::int64_t source_rows = 0;  // In the ranges of all sources.
};

struct SegmentLayout {
  // Reads the heads of the companion files, once for each list of shards.
  static std::shared_ptr<const SegmentLayout> Of(const std::shared_ptr<const ShardList>& shards,
                                                 Context& context);

  std::size_t bytes() const;

  CacheOwner id;  // Differs once a segment has been derived, or evicted.
  std::shared_ptr<const ShardList> shards;
  std::vector<SegmentUse> segments;
  std::shared_ptr<const ShardList> uncovered;  // The shards without a segment.
  std::int64_t body_bytes = 0;                 // Of all segments.
  std::vector<CacheOwner> derived;  // The keys of the segments that are in the cache alone.
  std::uint64_t derivations = 0;    // DerivationCount() when it was made.
};

}  // namespace lakesift
