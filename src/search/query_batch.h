// A call's queries, as the stages of a search take them.
#pragma once

#include <span>
#include <vector>

#include "filter/query_filter.h"

namespace lakesift {

struct SearchQuery {
  const float* vector = nullptr;  // Normalised, for cosine.
  QueryFilter filter;
};

// All of a call's queries, or some of them.
using QueryBatch = std::span<const SearchQuery>;

// A query for each of the vectors that lie end to end in `values`, with its condition if there are
// any. It points into both.
std::vector<SearchQuery> SplitQueries(std::span<const float> values, std::size_t dimension,
                                      const RowConditions* conditions = nullptr);

}  // namespace lakesift
