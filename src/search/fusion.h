// Fuses the rankings of a hybrid search's routes, by the rules of Paimon's `hybrid_search`.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "search/fetch.h"
#include "search/groups.h"

namespace lakesift {

// For one call. It remembers what each route gave the rows that it has fused.
class RouteFuser {
 public:
  // There is a weight for each route. Rows whose fused score is below `min_score` are dropped.
  RouteFuser(Fusion fusion, std::vector<double> weights, std::optional<float> min_score)
      : fusion_(fusion), weights_(std::move(weights)), min_score_(min_score) {}

  // Each query's best `k` rows. `by_route` has each route's rows for the same queries.
  ScoredLists Fuse(std::span<const ScoredLists> by_route, std::size_t k);
  // Each query's best `k` groups. Their rows are those of the routes' groups, ranked as rows.
  GroupLists Fuse(std::span<const GroupLists> by_route, std::size_t k, std::size_t group_size);

  // `row` is from Fuse. Null if the route did not find it.
  const ScoredRow* InRoute(const ScoredRow& row, std::size_t route) const;

 private:
  // Each ranking is best first, and so is the result.
  std::vector<ScoredRow> FuseQuery(std::span<const std::span<const ScoredRow>> rankings);

  Fusion fusion_;
  std::vector<double> weights_;
  std::optional<float> min_score_;
  // For each fused row, from its `origin` on, one for each route.
  std::vector<std::optional<ScoredRow>> origins_;
};

}  // namespace lakesift
