// The IVF shards that hold an allowed row, with their lists numbered as cells.
//
// Shards that were built with the same centroids form a group. A cell is one centroid of a group
// with its list in each of the group's shards, so a query measures that centroid only once.
#pragma once

#include <cstdint>
#include <vector>

#include "base/row_set.h"
#include "vector/shard.h"
#include "vector/vector_index.h"

namespace lakesift {

struct CentroidGroup {
  VectorRows centroids;
  CacheOwner id;                      // A fingerprint of the centroids.
  std::uint32_t first_cell = 0;       // Cells are numbered group by group.
  std::vector<std::uint32_t> shards;  // Positions in CellSet::shards.
};

// Whether the cache has room for IVF-FLAT files of this size, to which 8-bit copies add a quarter.
bool FloatsFitCache(std::int64_t file_bytes);

struct CellSet {
  // Opens the shards that `params` may use, and skips those without an allowed row.
  static CellSet Open(const ShardList& shards, const IndexParams& params, const RowSet& allowed,
                      Reuse reuse, Context& context);

  const CentroidGroup& GroupOf(std::uint32_t cell) const;
  std::size_t bytes() const;

  std::vector<ShardView> shards;
  std::vector<CentroidGroup> groups;
  std::uint32_t cell_count = 0;
  std::int64_t skipped_shards = 0;
  std::int64_t compressed_shards = 0;
  std::int64_t rows = 0;  // Of `shards`, allowed or not.
  std::int64_t allowed_rows = 0;
  std::int64_t file_bytes = 0;
  bool has_diskann = false;
  bool is_remote = false;
  Reuse reuse = Reuse::kNone;
};

}  // namespace lakesift
