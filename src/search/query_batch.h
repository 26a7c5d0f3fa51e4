// A call's queries, as the stages of a search take them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filter/query_filter.h"

namespace lakesift {

struct SearchQuery {
  const float* vector = nullptr;  // Normalised, for cosine.
  QueryFilter filter;
  std::string_view text;  // In place of `vector`, on a route of text.
};

// All of a call's queries, or some of them.
using QueryBatch = std::span<const SearchQuery>;

// A query for each of the vectors that lie end to end in `values`, or for each text. It points into
// them, and has no filter yet.
std::vector<SearchQuery> SplitQueries(std::span<const float> values, std::size_t dimension);
std::vector<SearchQuery> SplitQueries(std::span<const std::string> texts);

}  // namespace lakesift
