// What each query of a batch adds to the filter that they all share.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "expr/predicate_template.h"
#include "filter/rows_by_value.h"

namespace lakesift {

// The conjuncts that take a row of `query_params`, bound to one such row.
struct RowCondition {
  std::span<const Parameter> params;
  Predicate comparisons;
  const Predicate* others = nullptr;  // Shared by the rows that have equal values for them.
};

// It owns nothing.
struct QueryFilter {
  const RowCondition* condition = nullptr;
  const ValueChoice* groups = nullptr;  // Of the column that the search groups by.
  std::span<const RowId> excluded;      // A few rows, ascending.
};

// Bytes that are equal only for equal parameters.
std::string KeyOfParameters(std::span<const Parameter> params);

// Each query's condition. Queries with equal rows share one.
class RowConditions {
 public:
  // `rows` have the right width, and outlive it. Throws kInvalidArgument, naming the query, for a
  // value that does not fit.
  RowConditions(const PredicateTemplate& filter, std::span<const std::vector<Parameter>> rows);
  RowConditions(const RowConditions&) = delete;
  RowConditions& operator=(const RowConditions&) = delete;

  const RowCondition* Of(std::size_t query) const { return by_query_[query]; }

 private:
  std::deque<RowCondition> distinct_;
  std::deque<Predicate> others_;
  std::vector<const RowCondition*> by_query_;
};

}  // namespace lakesift
