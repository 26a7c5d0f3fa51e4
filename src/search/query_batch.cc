#include "search/query_batch.h"

namespace lakesift {

std::vector<SearchQuery> SplitQueries(std::span<const float> values, std::size_t dimension) {
  std::vector<SearchQuery> queries;
  for (std::size_t at = 0; at < values.size(); at += dimension) queries.push_back({&values[at]});
  return queries;
}

std::vector<SearchQuery> SplitQueries(std::span<const std::string> texts) {
  std::vector<SearchQuery> queries;
  queries.reserve(texts.size());
  for (const std::string& text : texts) queries.push_back({.text = text});
  return queries;
}

}  // namespace lakesift
