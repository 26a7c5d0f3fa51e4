#include "companion/cold_cost.h"

#include <algorithm>
#include <cmath>

namespace lakesift {
namespace {

// The head, the ids of every list, and then each allowed row.
std::int64_t CostOfLists(const ShardEntry& shard, std::size_t dimension, std::int64_t rows) {
  const auto row_bytes = static_cast<std::int64_t>(dimension * sizeof(float));
  const std::int64_t lists = shard.summary && shard.summary->Fits(shard.file.size())
                                 ? shard.summary->lists
                                 : static_cast<std::int64_t>(std::sqrt(shard.range.size()));
  return std::min((lists + rows) * (kRequestCostBytes + row_bytes),
                  kRequestCostBytes + shard.file.size());
}

// The codebook and all the codes, at their default size, however few rows are allowed.
std::int64_t CostOfDiskAnn(const ShardEntry& shard, std::size_t dimension) {
  constexpr std::int64_t kCodebookRows = 256;
  constexpr std::int64_t kFloatBytesPerCodeByte = 16;
  const auto row_bytes = static_cast<std::int64_t>(dimension * sizeof(float));
  return kRequestCostBytes +
         std::min((kCodebookRows + shard.range.size() / kFloatBytesPerCodeByte) * row_bytes,
                  shard.file.size());
}

// The ids, and the lists that a sparse filter makes a search visit.
std::int64_t CostOfCodes(const Segment& segment, std::size_t k, std::int64_t rows) {
  if (!segment.is_remote()) return 0;
  constexpr std::int64_t kListsPerResult = 8;
  const auto lists = std::ssize(segment.head().lists);
  const auto wanted = static_cast<std::int64_t>(std::min<std::size_t>(k, rows));
  return segment.UnfetchedIdBytes() +
         std::min({rows, lists, kListsPerResult * wanted}) *
             (kRequestCostBytes + static_cast<std::int64_t>(segment.body_bytes()) / lists);
}

}  // namespace

std::int64_t ColdSearchCost(const ShardList& shards, const SegmentLayout* layout,
                            const IndexParams& params, const RowSet& allowed) {
  // Ids or heads; lists, which may take two; vectors.
  constexpr std::int64_t kRoundTrips = 3;
  std::int64_t cost = kRoundTrips * kRoundTripCostBytes;
  for (const ShardEntry& shard : layout != nullptr ? layout->uncovered->entries : shards.entries) {
    if (const std::int64_t rows = allowed.CountIn(shard.range); rows > 0 && params.Uses(shard))
      cost += IsDiskAnn(shard) ? CostOfDiskAnn(shard, shards.dimension)
                               : CostOfLists(shard, shards.dimension, rows);
  }
  if (layout == nullptr) return cost;
  for (const SegmentUse& use : layout->segments) {
    if (const std::int64_t rows = allowed.CountIn(use.segment->head().span()); rows > 0)
      cost += CostOfCodes(*use.segment, params.likely_k(), rows);
  }
  return cost;
}

}  // namespace lakesift
