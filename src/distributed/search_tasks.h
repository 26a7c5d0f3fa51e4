// The tasks that search one part of the rows, and that refine merged candidates.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "distributed/envelope.h"

namespace lakesift {

// What a QueryFilter has beside its condition, which travels as `query_params`.
struct QueryNarrowing {
  std::optional<ValueChoice> groups;
  std::vector<RowId> excluded;
};
inline auto Members(QueryNarrowing& value) { return std::tie(value.groups, value.excluded); }

// What a worker makes its SearchPlan and its queries from.
struct PlanRequest {
  // For the part of the rows in `range`.
  static PlanRequest Of(const SearchPlan& plan, std::string_view column, RowRange range,
                        QueryBatch queries);

  std::string_view column;  // From EncodeColumnPart. Empty for a route of text.
  SearchOptions options;
  Depth depth;
  std::int64_t dimension = 0;
  std::vector<float> queries;  // Normalised, for cosine.
  std::vector<std::string> texts;
  std::vector<QueryNarrowing> narrowings;
};
inline auto Members(PlanRequest& request) {
  return std::tie(request.column, request.options, request.depth, request.dimension,
                  request.queries, request.texts, request.narrowings);
}

// Its reply is the result of SearchPart.
struct SearchRequest {
  std::vector<PlanRequest> routes;
  RowRange range;
  std::string_view recipe;  // Of `where.filter`, from EncodeRecipe.
  PartRequest part;
};
inline auto Members(SearchRequest& request) {
  return std::tie(request.routes, request.range, request.recipe, request.part);
}

std::string ServeSearch(const WorkerTask& task);

// Its reply is the result of RefineCandidates.
struct RefineRequest {
  PlanRequest plan;
  std::vector<Candidates> candidates;
  std::size_t pool = 0;
};
inline auto Members(RefineRequest& request) {
  return std::tie(request.plan, request.candidates, request.pool);
}

std::string ServeRefine(const WorkerTask& task);

}  // namespace lakesift
