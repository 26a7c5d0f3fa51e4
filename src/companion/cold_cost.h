// Estimates what a search of a remote index has to fetch when little of it is cached.
#pragma once

#include <cstdint>

#include "companion/segment_layout.h"

namespace lakesift {

// In bytes, with each request as kRequestCostBytes and each round trip as kRoundTripCostBytes. It
// is meant for a filter that allows few rows. `layout` is null if only Paimon's lists may be used.
std::int64_t ColdSearchCost(const ShardList& shards, const SegmentLayout* layout,
                            const IndexParams& params, const RowSet& allowed);

}  // namespace lakesift
