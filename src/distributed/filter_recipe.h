// A prepared filter in the form that travels. A snapshot never changes, so any process can work out
// the filter's rows from it, or just those of its own part, as a PreparedFilter.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "distributed/wire_types.h"
#include "filter/where.h"

namespace lakesift {

// An empty one passes every live row.
struct FilterRecipe {
  std::optional<RowSet> rows;     // Of a filter that was prepared without an executor.
  std::vector<Where> conditions;  // A row must pass all of them too.
};
inline auto Members(FilterRecipe& recipe) { return std::tie(recipe.rows, recipe.conditions); }

// Without `where.filter`, and without the row ids outside `range`.
Where NarrowTo(RowRange range, const Where& where);

// The bytes of the recipe, less what concerns rows outside `range`.
std::string EncodeRecipe(const TableSnapshot& snapshot, RowRange range, const FilterRecipe& recipe);

// The live rows of `range` that pass an encoded recipe. The result is cached, and nothing about
// other rows is read. `answers` and the result's report are of the last condition.
std::shared_ptr<const PreparedFilter> EvaluateRecipe(const TableSnapshot& snapshot, RowRange range,
                                                     std::string_view encoded,
                                                     std::span<const IndexAnswer> answers,
                                                     Context& context);

}  // namespace lakesift
