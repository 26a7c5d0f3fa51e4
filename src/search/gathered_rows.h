// A copy of a scope's few allowed rows, end to end with their 8-bit codes. Scanning it whole is
// exact, and faster than visiting the many lists that those rows are scattered over.
#pragma once

#include <span>
#include <vector>

#include "search/scope.h"
#include "vector/block_scorer.h"

namespace lakesift {

class GatheredRows {
 public:
  // The scope has only IVF-FLAT shards.
  GatheredRows(const SearchScope& scope, Context& context);

  void Scan(std::span<const Probe> probes, Context& context) const;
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
