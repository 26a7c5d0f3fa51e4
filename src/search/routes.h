// A call's routes: for each its column, its plan and its queries. A search by vectors or by text
// has one route, and a hybrid search any number, whose rankings are fused.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "search/part_search.h"

namespace lakesift {

class SearchRunner;

// Whether any route of the call searches by text.
bool SearchesText(const SearchOptions& options);
// What a route searches, as the call names it.
struct RouteTarget {
  bool is_text = false;
  std::optional<std::string> column;
};
std::vector<RouteTarget> TargetsOf(const Queries& queries, const SearchOptions& options);
// How many queries the call has, if its arguments are valid.
std::int64_t CountQueries(const Queries& queries, const SearchOptions& options);

class CallRoutes {
 public:
  // Throws kInvalidArgument for arguments that do not fit one another or the table. They outlive
  // it.
  CallRoutes(SearchRunner& runner, const Queries& queries, const SearchOptions& given);
  CallRoutes(const CallRoutes&) = delete;
  CallRoutes& operator=(const CallRoutes&) = delete;

  // At least one. All have equally many queries, and the same filter for each.
  std::span<const RouteBatch> all() const { return batches_; }
  bool is_fused() const { return is_fused_; }
  bool is_batch() const { return is_batch_; }

 private:
  struct Planned {
    std::optional<SearchOptions> options;  // If they differ from the call's.
    SearchPlan plan;
    std::vector<float> normalised;
    std::vector<SearchQuery> queries;
  };

  Queries FindSimilarRow(const SearchOptions& given);
  void AddVectorRoute(Planned& route, const Queries& queries, const SearchOptions& options);
  void AddTextRoute(Planned& route, const TextQueries& texts, const SearchOptions& options);
  void AddFusedRoute(const std::variant<Queries, const TextQueries*>& queries,
                     const Route& settings, const SearchOptions& options);
  void ShareFilters();

  SearchRunner& runner_;
  bool is_fused_ = false;
  bool is_batch_ = false;
  // With `similar_to`: the options without its parameters, and its row.
  std::optional<SearchOptions> own_options_;
  std::vector<float> similar_vector_;
  std::vector<RowId> excluded_;

  std::vector<Planned> routes_;  // It never grows, since its plans point into it.
  std::optional<RowConditions> conditions_;
  std::vector<RouteBatch> batches_;
};

}  // namespace lakesift
