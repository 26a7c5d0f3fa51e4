// Where the allowed rows of a search lie: in which shards, and which must be scored raw.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/row_set.h"
#include "search/plan.h"
#include "vector/shard.h"

namespace lakesift {

// The shards that share one set of centroids. A cell is one centroid with its list in each of them;
// a scope numbers its cells group by group.
struct CentroidGroup {
  VectorRows centroids;
  CacheOwner id;
  std::uint32_t first_cell = 0;
  std::vector<std::uint32_t> shards;
};

// Immutable, and shared by all queries of a batch and all threads.
struct SearchScope {
  // `reused` tells that many searches will share the scope.
  static SearchScope Make(const SearchPlan& plan, const RowSet& allowed, bool reused,
                          Context& context);
  // Every row of every shard of the column.
  static SearchScope OfWholeIndex(const VectorColumn& column, Context& context);

  const CentroidGroup& GroupOf(std::uint32_t cell) const;
  // The rows of a cell, allowed or not.
  std::int64_t RowsOf(std::uint32_t cell) const;
  // Whether the cache has room for the shards, to which 8-bit copies add a quarter.
  bool FitsCache() const;
  std::size_t bytes() const;

  std::vector<Shard> shards;  // Those that hold an allowed row.
  std::vector<CentroidGroup> groups;
  std::uint32_t cell_count = 0;
  std::int64_t skipped_shards = 0;
  std::int64_t compressed_shards = 0;
  std::int64_t shard_rows = 0;    // All rows of `shards`.
  std::int64_t indexed_rows = 0;  // The allowed ones.
  std::int64_t shard_bytes = 0;
  RowSet raw;
  bool reused = false;
  std::optional<CacheOwner> id;  // For a scope that is reused by later calls too.
};

}  // namespace lakesift
