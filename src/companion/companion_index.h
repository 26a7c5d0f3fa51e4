// A column's shards as a VectorIndex: through their segments where those serve, and else through
// Paimon's own lists.
#pragma once

#include <memory>

#include "companion/segment_layout.h"
#include "vector/vector_index.h"

namespace lakesift {

class IndexOpener {
 public:
  // Reads the heads of the companion files, unless `params` rules their use out.
  IndexOpener(std::shared_ptr<const ShardList> shards, const IndexParams& params, Context& context);

  // An index may be scanned with the params of any opener that has the same id.
  CacheOwner id() const;
  std::unique_ptr<const VectorIndex> Open(const RowSet& allowed, Reuse reuse,
                                          Context& context) const;

  // Whether the index lies on remote storage, and has not been loaded.
  bool is_cold() const { return is_cold_; }
  // As ColdSearchCost.
  std::int64_t ColdCost(const RowSet& allowed) const;

 private:
  std::shared_ptr<const ShardList> shards_;
  const IndexParams& params_;
  std::shared_ptr<const SegmentLayout> layout_;  // Null if only Paimon's lists may be used.
  bool is_cold_;
};

}  // namespace lakesift
