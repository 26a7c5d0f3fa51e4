// Evaluates the filters of a batch's queries together, within the rows that they share.
//
// Equalities and inequalities on one column are answered by one RowsByValue for all queries. An
// inequality that removes few rows then becomes a list of rows to skip, and no part of the
// allow-list. Queries whose allow-lists are thus known to be equal form a cohort, for which
// whatever else they test is evaluated once.
#pragma once

#include <span>
#include <vector>

#include "filter/query_filter.h"

namespace lakesift {

class BatchFilters {
 public:
  struct Cohort {
    // Whether its allow-list is the shared one.
    bool adds_nothing() const { return required.empty() && refused.empty() && tests.empty(); }

    std::vector<std::size_t> queries;  // Their positions, ascending.
    // A row is in one set of each entry of `required`, and in none of `refused`.
    std::vector<std::vector<const RowSet*>> required;
    std::vector<const RowSet*> refused;
    std::vector<Predicate> tests;
  };

  // Makes the lookups within `shared`, which holds live rows, and then evaluates
  // `shared_expressions` on the rows that they leave. `group_field` is needed if a filter has
  // `groups`. The arguments other than `filters` outlive it.
  BatchFilters(const TableSnapshot& snapshot, std::span<const QueryFilter> filters,
               const Field* group_field, const RowSet& shared, const Predicate& shared_expressions,
               ScalarIndexUse index_use, Context& context, FilterReport* lookups_report);
  BatchFilters(const BatchFilters&) = delete;
  BatchFilters& operator=(const BatchFilters&) = delete;

  std::span<const Cohort> cohorts() const { return cohorts_; }
  // Safe from many threads.
  RowSet AllowedRows(const Cohort& cohort, FilterReport* report) const;
  // The rows of its cohort's allow-list that a query must skip, ascending.
  std::span<const RowId> SkippedBy(std::size_t query) const { return skipped_[query]; }

 private:
  RowSet RowsByLookups(const Cohort& cohort) const;

  const TableSnapshot& snapshot_;
  const RowSet& shared_;
  ScalarIndexUse index_use_;
  Context& context_;
  std::vector<std::vector<RowSet>> rows_by_value_;  // For each column that was looked up.
  RowSet passing_expressions_;
  std::vector<Cohort> cohorts_;
  std::vector<std::vector<RowId>> skipped_;
};

}  // namespace lakesift
