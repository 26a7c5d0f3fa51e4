// Where the allowed rows of a search lie: in the index, or only in the data files.
#pragma once

#include <cstdint>
#include <memory>

#include "filter/where.h"
#include "search/plan.h"
#include "vector/vector_index.h"

namespace lakesift {

// For an allow-list that one call makes for so many queries.
Reuse ReuseFor(std::size_t query_count);

// Immutable, and shared by all queries of a batch and all threads.
struct SearchScope {
  static SearchScope Make(const TableSnapshot& snapshot, const SearchPlan& plan,
                          const RowSet& allowed, Reuse reuse, Context& context,
                          bool may_bypass_index = true);
  // The scope of a prepared filter, or of all live rows if that is null. It is cached.
  static std::shared_ptr<const SearchScope> Cached(const TableSnapshot& snapshot,
                                                   const SearchPlan& plan,
                                                   const PreparedFilter* prepared,
                                                   Context& context);

  std::int64_t allowed_rows() const { return index->summary().allowed_rows + raw.size(); }
  std::size_t bytes() const { return index->bytes() + raw.bytes(); }

  std::unique_ptr<const VectorIndex> index;
  RowSet raw;                   // To be scored from the data files.
  bool bypasses_index = false;  // Its rows are among the raw ones, since that reads less.
  // The index is yet to be loaded or given codes, and a search may find other rows after that.
  bool is_provisional = false;
};

// How a plan would search some stored rows if there were no filter. Those that `indexed_only`
// leaves out are in none of these.
struct Coverage {
  // For explain. Reads deletion vectors, and no index.
  static Coverage Of(const TableSnapshot& snapshot, const SearchPlan& plan, RowRange range,
                     const Context& context);

  std::int64_t indexed = 0;
  std::int64_t raw = 0;
  std::int64_t deleted = 0;
};

}  // namespace lakesift
