// Paimon's IVF files, flat or compressed, as a VectorIndex.
#pragma once

#include <memory>

#include "vector/vector_index.h"

namespace lakesift {

// `params` of later scans must select the same shards as these.
std::unique_ptr<const VectorIndex> OpenIvfIndex(std::shared_ptr<const ShardList> shards,
                                                const IndexParams& params, const RowSet& allowed,
                                                Reuse reuse, Context& context);

}  // namespace lakesift
