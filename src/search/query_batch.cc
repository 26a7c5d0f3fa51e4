#include "search/query_batch.h"

namespace lakesift {

std::vector<SearchQuery> SplitQueries(std::span<const float> values, std::size_t dimension,
                                      const RowConditions* conditions) {
  std::vector<SearchQuery> queries;
  for (std::size_t at = 0; at < values.size(); at += dimension) {
    queries.push_back(
        {&values[at],
         {.condition = conditions != nullptr ? conditions->Of(queries.size()) : nullptr}});
  }
  return queries;
}

}  // namespace lakesift
