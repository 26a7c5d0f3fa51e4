// Turns a predicate into the exact set of live rows that pass it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "expr/predicate.h"
#include "table/table_snapshot.h"

namespace lakesift {

// How one conjunct of a filter is answered, for explain.
struct ConjunctReport {
  std::string sql;
  // In order of use: "partition", "statistics", "row id", "btree", "bitmap", "multivalue",
  // "column scan", "expression".
  std::vector<std::string> methods;
  std::string reason;  // Why an index of its columns was or was not used; may be empty.
};

struct FilterReport {
  std::vector<ConjunctReport> conjuncts;
  std::vector<std::string> indexes_set_aside;  // "<file name>: <reason>"
};

// Adds the report of the same predicate on other rows.
void MergeFilterReport(const FilterReport& part, FilterReport& all);

enum class ScalarIndexUse : std::uint8_t { kWhenCheaper, kNever, kAlways };

// What an index that was evaluated elsewhere says of one test.
struct IndexAnswer {
  std::uint64_t test = 0;  // Its place among the predicate's tests, from the left.
  std::string method;      // For the report.
  RowSet settled;
  RowSet passing;  // Those of `settled` that pass.
};

// The rows of `within` that are stored, are not deleted and pass. Reads only the predicate's
// columns, and no column, index or deletion vector that lies wholly outside `within`. Fills
// `report`, if given, with what was done.
RowSet EvaluateFilter(const TableSnapshot& snapshot, const Predicate& predicate,
                      const RowSet& within, ScalarIndexUse index_use, Context& context,
                      FilterReport* report = nullptr, std::span<const IndexAnswer> answers = {});

// What EvaluateFilter expects to do, from metadata alone.
FilterReport PredictFilter(const TableSnapshot& snapshot, const Predicate& predicate,
                           ScalarIndexUse index_use);

}  // namespace lakesift
