// Prunes thousands of files by their statistics, at the cost of comparing two integers for each.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "expr/evaluate.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The bounds of a column's sources, as ranks among all their bounds. A test's ranges cut the ranks
// into zones that pass and zones that fail. Sources whose bounds lie alike in those zones, and
// that are alike in their nulls, have one verdict, so PruneByStats is asked only for the first.
class RankedStats {
 public:
  explicit RankedStats(std::span<const ColumnSource> sources);

  // One verdict for all the sources together, at no cost for their number.
  Verdict PruneAll(const ColumnTest& test) const;
  // PruneByStats for each of `sources`, which start at position `first` of those given above.
  std::vector<Verdict> Prune(const ColumnTest& test, std::span<const ColumnSource> sources,
                             std::size_t first) const;
  std::size_t bytes() const;

 private:
  struct Ranks {
    std::uint32_t min = 0;
    std::uint32_t max = 0;
    std::uint8_t kind = 0;  // What else a verdict depends on.
  };

  std::vector<std::uint32_t> ZonesOf(std::span<const ValueRange> ranges) const;

  std::vector<Value> bounds_;  // Ascending and distinct.
  std::vector<Ranks> ranks_;
  ColumnStats overall_;
};

}  // namespace lakesift
