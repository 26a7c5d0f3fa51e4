#include "search/scores.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/scratch.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

float ScoreOf(Metric metric, float distance) {
  if (metric == Metric::kL2) return 1 / (1 + std::max(distance, 0.0F));
  return (metric == Metric::kCosine ? 1.0F : 0.0F) - distance;
}

// Ids in an index file have no checksum, so damage can make one appear twice.
void CheckDistinct(std::span<const Hit> hits, const SearchPlan& plan) {
  thread_local Scratch<RowId> scratch;
  const std::span rows(scratch.Get(hits.size()), hits.size());
  std::ranges::transform(hits, rows.begin(), &Hit::row);
  std::ranges::sort(rows);
  const auto twice = std::ranges::adjacent_find(rows);
  if (twice == rows.end()) return;
  const auto blame = [&](const auto& shards, std::string_view how) {
    const auto shard = std::ranges::find_if(
        shards, [&](const auto& entry) { return entry.served.Contains(*twice); });
    LAKESIFT_CHECK(shard != shards.end());
    return Corrupt("{} is damaged: row {} is {}", shard->file.path(), twice->value, how);
  };
  throw plan.text ? blame(plan.text->shards, "in it twice")
                  : blame(plan.column->shards.entries, "in two lists");
}

// Rounding, or an estimate, can put a cosine distance outside 0 to 2. Hits that then tie go by row.
std::span<const Hit> ClampCosines(std::span<const Hit> hits, Metric metric,
                                  std::vector<Hit>& copy) {
  if (metric != Metric::kCosine || hits.empty() ||
      (hits.front().distance >= 0 && hits.back().distance <= 2)) {
    return hits;
  }
  copy.assign(hits.begin(), hits.end());
  for (Hit& hit : copy) hit.distance = std::clamp(hit.distance, 0.0F, 2.0F);
  std::ranges::sort(copy, {}, [](const Hit& hit) { return std::pair(hit.distance, hit.row); });
  return copy;
}

}  // namespace

ScoredLists ScoreHits(const SearchPlan& plan, std::span<const Candidates> found) {
  ScoredLists lists(found.size());
  constexpr std::size_t kQueriesPerStep = 64;  // One takes less time than handing it to a thread.
  ParallelForEach(found.size(), kQueriesPerStep, [&](std::size_t q) {
    const std::vector<Hit>& hits = found[q].exact;
    CheckDistinct(hits, plan);
    lists[q].reserve(hits.size());
    std::vector<Hit> clamped;
    for (const Hit& hit : ClampCosines(hits, plan.metric, clamped)) {
      const float score = plan.text ? -hit.distance : ScoreOf(plan.metric, hit.distance);
      if (plan.min_score && score < *plan.min_score) break;
      lists[q].push_back({hit.row, score, hit.distance});
    }
  });
  return lists;
}

float DistanceLimit(Metric metric, double min_score) {
  if (metric == Metric::kL2 && min_score <= 0) return kNoLimit;
  double distance = metric == Metric::kL2 ? 1 / min_score - 1 : -min_score;
  if (metric == Metric::kCosine) distance += 1;
  distance = std::clamp<double>(distance, -kNoLimit, kNoLimit);
  constexpr double kRelativeSlack = 1e-5;  // Well above the rounding of a float score.
  const double rounding = kRelativeSlack * (1 + std::abs(distance));
  return static_cast<float>(std::min<double>(distance + rounding, kNoLimit));
}

}  // namespace lakesift
