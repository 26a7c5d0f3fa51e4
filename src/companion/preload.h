// Brings a column's index into the cache ahead of need, once it is being searched repeatedly. Bulk
// reads cost a fraction of the small ones that searches make.
#pragma once

#include <cstdint>
#include <memory>

#include "companion/segment_layout.h"

namespace lakesift {

// A part of a local IVF-FLAT file, with the whole of each vector that starts in it.
struct ShardPiece {
  static constexpr std::int64_t kBytes = 8 << 20;

  Buffer<std::uint8_t> content;

  std::size_t bytes() const { return content.bytes(); }
};

// The one that starts at `number` times kBytes. Null unless it has been preloaded.
std::shared_ptr<const ShardPiece> FindShardPiece(const ShardEntry& shard, std::int64_t number);

// Whether the shards are remote, and their vectors have not been preloaded. It looks at a sample.
bool AreCold(const ShardList& shards);

// These load all of it now, whether or not the cache has room.
void PreloadCodes(const Segment& segment, Context& context);
void PreloadVectors(const ShardEntry& shard, std::size_t dimension, Context& context);

// Follows a call of so many queries, which has read so many single vectors from the layout's
// shards. From local files it may preload a few milliseconds' worth. Remote or large ones are
// left to a thread of their own.
void PreloadAfterSearch(const std::shared_ptr<const SegmentLayout>& layout, std::int64_t queries,
                        std::int64_t vectors, Context& context);

}  // namespace lakesift
