// A search from end to end: plan, allow-list, tasks, merge, refine, fetch.
#pragma once

#include <memory>

#include "base/context.h"
#include "base/row_set.h"
#include "filter/allow_list.h"
#include "lakesift/options.h"
#include "lakesift/report.h"
#include "table/table_snapshot.h"

namespace arrow {
class Table;
}

namespace lakesift {

// A filter's result on one snapshot: what a public Filter holds.
struct PreparedFilter {
  std::shared_ptr<const TableSnapshot> snapshot;
  RowSet rows;
  FilterReport report;
  CacheOwner id = CacheOwner::Unique();
};

// The bound predicate of `where`, which is always true if there is none.
Predicate PredicateOf(const Where& where, const Schema& schema);

// In all of these `prepared` stands for `where.filter`: it is null or of this snapshot.

// The live rows that pass `where`.
RowSet QualifyingRows(const TableSnapshot& snapshot, const Where& where,
                      const PreparedFilter* prepared, ScalarIndexUse index_use, Context& context,
                      FilterReport* report = nullptr, std::span<const IndexAnswer> answers = {});

std::shared_ptr<arrow::Table> Search(const TableSnapshot& snapshot, const Queries& queries,
                                     const SearchOptions& options, const PreparedFilter* prepared,
                                     Context& context);

Report ExplainSearch(const TableSnapshot& snapshot, const Queries& queries,
                     const SearchOptions& options, const PreparedFilter* prepared, bool analyze,
                     Context& context);

}  // namespace lakesift
