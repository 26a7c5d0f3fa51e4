// A copy of a filter's few allowed rows, end to end with their 8-bit codes. Scanning it whole is
// exact, and faster than visiting the many lists that those rows are scattered over.
#pragma once

#include <span>
#include <vector>

#include "ivf/cell_set.h"
#include "vector/block_scorer.h"

namespace lakesift {

class GatheredRows {
 public:
  // All of the shards are IVF-FLAT.
  GatheredRows(const CellSet& cells, Context& context);

  void Scan(std::span<const IndexQuery> queries, Context& context) const;
  std::size_t bytes() const;

 private:
  struct Block {
    RowRange range;
    std::vector<LocalId> ids;
    std::vector<float> values;
    std::shared_ptr<const ByteCodes> codes;
  };

  Metric metric_;
  std::size_t dimension_;
  std::vector<Block> blocks_;
};

}  // namespace lakesift
