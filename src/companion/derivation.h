// Segments for shards that have no companion file, made in the cache. One thread of the process
// makes them, beside the searches, which never wait for it.
#pragma once

#include <cstdint>
#include <memory>

#include "companion/segment.h"
#include "vector/vector_index.h"

namespace lakesift {

// Whether a search of so many of `list`'s shards is better served by a segment. A few IVF shards of
// a few lists each were built to be scored whole, and their answers stay exact.
inline bool CodesWouldHelp(const ShardList& list, std::size_t shards, std::size_t most_lists) {
  constexpr std::size_t kFew = 8;
  return shards > kFew || most_lists > kFew || (shards > 0 && IsDiskAnn(list.entries.back()));
}

// Whether the shards' segments are worth making, and the cache can hold them.
bool CanDerive(const ShardList& shards);
// Makes those that the cache lacks, now. Threads that ask at once share the work.
void DeriveSegments(const ShardList& shards, Context& context);

// Counts searches of `shards`, in whole searches of all of them. Once those have cost about as much
// as reading the shards, it has their segments derived, if the cache can hold them.
void CountUncodedSearches(const std::shared_ptr<const ShardList>& shards, double searches);

// Null unless the cache has one with this shard.
std::shared_ptr<const Segment> FindDerivedSegment(const ShardEntry& shard);
// By Segment::id().
bool IsDerivedSegmentCached(const CacheOwner& id);

// It grows whenever a segment has been derived.
std::uint64_t DerivationCount();

}  // namespace lakesift
