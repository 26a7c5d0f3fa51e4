// One column's values from many small data files, as one array for each window of row ids.
#pragma once

#include <vector>

#include "table/coalescing.h"
#include "table/source_chunks.h"

namespace lakesift {

// The array starts at the run's first row. The rows that it does not stand for hold NULL.
using CoalescedValues = PartRun::Copy<CachedChunk>;

class SmallSources {
 public:
  static std::shared_ptr<const SmallSources> Of(const TableSnapshot& snapshot, const Field& field);

  // For the runs that hold some of `wanted`, ascending. Reads nothing: a copy is made of cached
  // chunks. The result is valid while this object lives.
  std::vector<CoalescedValues> CopiesFor(const TableSnapshot& snapshot, const Field& field,
                                         const RowSet& wanted) const;
  std::size_t bytes() const;

 private:
  std::vector<PartRun> runs_;
};

}  // namespace lakesift
