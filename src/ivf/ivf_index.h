// Paimon's IVF files, flat or compressed, as a VectorIndex.
#pragma once

#include <memory>
#include <optional>

#include "ivf/strategy.h"
#include "vector/vector_index.h"

namespace lakesift {

// `params` of later scans must select the same shards as these. With `every_row`, they score every
// allowed row.
std::unique_ptr<const VectorIndex> OpenIvfIndex(const ShardList& shards, const IndexParams& params,
                                                const RowSet& allowed, Reuse reuse,
                                                std::optional<EveryRowReason> every_row,
                                                Context& context);

}  // namespace lakesift
