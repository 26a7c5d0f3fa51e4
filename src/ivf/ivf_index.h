// Paimon's IVF files, flat or compressed, as a VectorIndex.
#pragma once

#include <memory>
#include <string_view>

#include "vector/vector_index.h"

namespace lakesift {

// `params` of later scans must select the same shards as these. With `why_every_row`, which must
// outlive the index, they score every allowed row.
std::unique_ptr<const VectorIndex> OpenIvfIndex(const ShardList& shards, const IndexParams& params,
                                                const RowSet& allowed, Reuse reuse,
                                                std::string_view why_every_row, Context& context);

}  // namespace lakesift
