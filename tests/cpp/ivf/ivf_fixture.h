// IVF-FLAT shards whose centroids and rows a test chooses, and a brute-force oracle over them.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "ivf/cell_set.h"
#include "support/test_support.h"

namespace lakesift {

class IvfTest : public testing::Test {
 protected:
  // Adds a shard after the last. Both arguments hold vectors of `params_.dimension`, end to end.
  void AddShard(const std::vector<float>& centroids, const std::vector<float>& vectors);
  // In 2 dimensions. List i is at (offset + 10 i, 0), and holds the shard's i-th run of `rows`
  // rows, which lie within 1 of it.
  void AddLineShard(int lists, int rows, float offset = 0);
  // In 16 dimensions: overlapping clusters, with a list and a run of 200 rows for each of 100.
  // Returns 200 more vectors from the same clusters.
  std::vector<float> AddClusteredShard();

  RowSet RowsWhere(const std::function<bool(std::int64_t)>& passes) const;
  CellSet Open(const RowSet& allowed, Reuse reuse = Reuse::kNone);
  CellSet OpenAll() { return Open(RowSet(RowRange{{0}, {shards_.rows}})); }
  // By L2, in doubles. Nearest first.
  std::vector<std::int64_t> TrueNeighbours(const float* query, const RowSet& allowed) const;

  IndexParams params_{.dimension = 2, .k = 10, .recall = 0.95};
  ShardList shards_;
  Context context_;
  TempDir folder_;

 private:
  std::vector<float> vectors_;  // Of all shards.
};

std::vector<std::int64_t> RowsOf(const std::vector<Hit>& hits);

}  // namespace lakesift
