// A search's options, checked and resolved against one snapshot.
#pragma once

#include <memory>
#include <optional>

#include "filter/allow_list.h"
#include "lakesift/options.h"
#include "search/fetch.h"
#include "search/vector_column.h"
#include "vector/vector_index.h"

namespace lakesift {

inline constexpr double kDefaultRecall = 0.95;

// What can be checked without a table. Throws kInvalidArgument.
void CheckSearchOptions(const SearchOptions& options);

struct SearchPlan : IndexParams {
  // Reads nothing. Throws kInvalidArgument for options that do not fit the table or the queries.
  // The options have passed CheckSearchOptions. They and the schema must outlive the plan.
  static SearchPlan Make(const Schema& schema, std::shared_ptr<const VectorColumn> column,
                         const Queries& queries, const SearchOptions& options);

  const SearchOptions* options = nullptr;  // As the caller gave them.
  std::shared_ptr<const VectorColumn> column;
  ScalarIndexUse scalar_index_use = ScalarIndexUse::kWhenCheaper;
  std::optional<std::size_t> refine;  // Absent: as much as `recall` needs.
  std::optional<float> min_score;
  float distance_limit = kNoLimit;     // From `min_score`, for pruning.
  Selection selected;
};

}  // namespace lakesift
