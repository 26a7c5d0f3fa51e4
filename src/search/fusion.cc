#include "search/fusion.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace lakesift {
namespace {

// What a route of weight 1 gives the row at a position of its ranking.
double Share(Fusion fusion, std::span<const ScoredRow> ranking, std::size_t position) {
  constexpr double kRrfOffset = 60;
  const auto rank = static_cast<double>(position + 1);
  if (fusion == Fusion::kRrf) return 1 / (kRrfOffset + rank);
  if (fusion == Fusion::kMrr) return 1 / rank;
  const double lowest = ranking.back().score;
  const double spread = ranking.front().score - lowest;
  // An inner product can overflow, and then tells no more than equal scores do.
  return spread > 0 && std::isfinite(spread) ? (ranking[position].score - lowest) / spread : 1;
}

}  // namespace

std::vector<ScoredRow> RouteFuser::FuseQuery(std::span<const std::span<const ScoredRow>> rankings) {
  struct Vote {
    RowId row;
    std::size_t route;
    std::size_t position;
  };
  std::vector<Vote> votes;
  for (std::size_t route = 0; route < rankings.size(); ++route) {
    for (std::size_t position = 0; position < rankings[route].size(); ++position)
      votes.push_back({rankings[route][position].row, route, position});
  }
  std::ranges::sort(votes, {}, [](const Vote& vote) { return std::pair(vote.row, vote.route); });

  std::vector<ScoredRow> fused;
  for (auto vote = votes.begin(); vote != votes.end();) {
    const RowId row = vote->row;
    const std::size_t origin = origins_.size();
    origins_.resize(origin + rankings.size());
    double sum = 0;
    for (; vote != votes.end() && vote->row == row; ++vote) {
      sum += weights_[vote->route] * Share(fusion_, rankings[vote->route], vote->position);
      origins_[origin + vote->route] = rankings[vote->route][vote->position];
    }
    const auto score = static_cast<float>(sum);
    if (!min_score_ || score >= *min_score_) fused.push_back({row, score, -score, origin});
  }
  std::ranges::sort(fused, IsBetter);
  return fused;
}

ScoredLists RouteFuser::Fuse(std::span<const ScoredLists> by_route, std::size_t k) {
  ScoredLists lists(by_route.front().size());
  std::vector<std::span<const ScoredRow>> rankings(by_route.size());
  for (std::size_t q = 0; q < lists.size(); ++q) {
    for (std::size_t route = 0; route < by_route.size(); ++route)
      rankings[route] = by_route[route][q];
    lists[q] = FuseQuery(rankings);
    lists[q].resize(std::min(lists[q].size(), k));
  }
  return lists;
}

GroupLists RouteFuser::Fuse(std::span<const GroupLists> by_route, std::size_t k,
                            std::size_t group_size) {
  GroupLists lists(by_route.front().size());
  for (std::size_t q = 0; q < lists.size(); ++q) {
    std::unordered_map<std::int64_t, const Value*> key_of_row;
    ScoredLists rankings;
    for (const GroupLists& of_route : by_route) {
      std::vector<ScoredRow>& ranking = rankings.emplace_back();
      for (const RowGroup& group : of_route[q]) {
        for (const ScoredRow& row : group.rows) {
          ranking.push_back(row);
          key_of_row.emplace(row.row.value, &group.key);
        }
      }
      std::ranges::sort(ranking, IsBetter);
    }
    const std::vector<ScoredRow> fused =
        FuseQuery(std::vector<std::span<const ScoredRow>>(rankings.begin(), rankings.end()));
    std::vector<Value> keys;
    keys.reserve(fused.size());
    for (const ScoredRow& row : fused) keys.push_back(*key_of_row.at(row.row.value));
    lists[q] = GroupRows(fused, keys, k, group_size);
  }
  return lists;
}

const ScoredRow* RouteFuser::InRoute(const ScoredRow& row, std::size_t route) const {
  const std::optional<ScoredRow>& found = origins_.at(row.origin + route);
  return found ? &*found : nullptr;
}

}  // namespace lakesift
