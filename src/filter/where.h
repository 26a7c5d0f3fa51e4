// A call's `Where` as the set of live rows that pass it.
#pragma once

#include <span>

#include "base/context.h"
#include "base/row_set.h"
#include "filter/allow_list.h"
#include "lakesift/options.h"
#include "table/table_snapshot.h"

namespace lakesift {

// A filter's result on one snapshot, kept for many calls.
struct PreparedFilter {
  std::size_t bytes() const { return rows.bytes(); }

  RowSet rows;
  FilterReport report;
  CacheOwner id = CacheOwner::Unique();  // What is derived from the rows is cached under it.
};

// The bound predicate of `where`, which is always true if there is none.
Predicate PredicateOf(const Where& where, const Schema& schema);

// The same, less the conjuncts with a `?` that `where.params` leaves to each query of a batch.
Predicate SharedPredicateOf(const Where& where, const Schema& schema);

// `where.now`, or else the clock's time. A call that binds a predicate more than once sets that
// first, so that each time gives the same rows.
Timestamp NowOf(const Where& where);
Where WithNow(Where where);

// The live rows that pass `where`. `prepared` holds the rows of `where.filter`, or is null.
RowSet AllowedRows(const TableSnapshot& snapshot, const Where& where,
                   const PreparedFilter* prepared, ScalarIndexUse index_use, Context& context,
                   FilterReport* report = nullptr, std::span<const IndexAnswer> answers = {});

// The same, with the predicate bound, or null if there is none.
RowSet AllowedRows(const TableSnapshot& snapshot, const Predicate* predicate,
                   const std::optional<std::vector<std::int64_t>>& row_ids,
                   const PreparedFilter* prepared, ScalarIndexUse index_use, Context& context,
                   FilterReport* report, std::span<const IndexAnswer> answers);

// The stored rows of `range`, deleted or not. The range may span gaps far too wide for a RowSet.
RowSet StoredRowsIn(const TableSnapshot& snapshot, RowRange range);

}  // namespace lakesift
