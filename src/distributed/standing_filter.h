// A prepared filter in a form that travels, and its rows within one part of a snapshot.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "distributed/wire_types.h"
#include "search/search.h"

namespace lakesift {

// An empty one passes every live row.
struct StandingFilter {
  std::optional<RowSet> rows;  // Of a filter that was prepared without an executor.
  // A snapshot never changes, so any process that lacks their result can work it out again.
  std::vector<Where> conditions;
};
inline auto Members(StandingFilter& filter) { return std::tie(filter.rows, filter.conditions); }

// Without `where.filter`, and without the row ids of other parts.
Where NarrowTo(RowRange part, const Where& where);

// The live rows of one range that pass a standing filter.
struct StandingPart {
  static StandingPart Of(const TableSnapshot& snapshot, RowRange range,
                         const StandingFilter& filter);

  // Evaluated once in each process, while its cache holds the result. Reads nothing about other
  // rows. `answers` and the result's report are of the last condition.
  std::shared_ptr<const PreparedFilter> Evaluate(const TableSnapshot& snapshot,
                                                 std::span<const IndexAnswer> answers,
                                                 Context& context) const;

  RowRange range;
  std::string filter;  // Encoded, and so the key to its result.
};
inline auto Members(StandingPart& part) { return std::tie(part.range, part.filter); }

// Adds what one part's evaluation of a predicate did to what the others did.
void MergeReport(const FilterReport& part, FilterReport& all);

}  // namespace lakesift
