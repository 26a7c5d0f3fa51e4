#include "search/refine.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/thread_pool.h"
#include "search/stored_vectors.h"
#include "table/column_reader.h"

namespace lakesift {
namespace {

// A pool of this many times k is enough for most queries on most codecs.
constexpr std::size_t kFirstFactor = 4;

// DiskANN's codes are coarse, and a generous pool costs little where all the vectors are this few.
constexpr std::size_t kSmallDiskAnnFactor = 32;
constexpr std::size_t kSmallDiskAnnBytes = 1 << 20;

bool HasSmallDiskAnn(const SearchPlan& plan) {
  if (plan.column == nullptr) return false;
  const ShardList& shards = plan.column->shards;
  return shards.rows * shards.dimension * sizeof(float) <= kSmallDiskAnnBytes &&
         std::ranges::any_of(shards.entries, IsDiskAnn);
}

// One candidate of one query, and where its exact distance goes.
struct Rescoring {
  RowId row;
  const float* query = nullptr;
  float* distance = nullptr;
};

// The requests ascend by row. A row without a usable vector keeps its distance.
void MeasureRows(const TableSnapshot& snapshot, const SearchPlan& plan,
                 std::span<const Rescoring> requests, Context& context) {
  std::vector<RowId> rows;
  std::vector<std::size_t> first_request;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (i > 0 && requests[i].row == rows.back()) continue;
    rows.push_back(requests[i].row);
    first_request.push_back(i);
  }
  first_request.push_back(requests.size());

  const auto fetched = TakeRows(snapshot, plan.column->field, rows, context);
  std::size_t first_row = 0;
  for (const auto& chunk : fetched->chunks()) {
    const auto& vectors = static_cast<const arrow::ListArray&>(*chunk);
    constexpr std::size_t kRowsAtOnce = 256;  // Fewer are not worth handing to a thread.
    ParallelForEach(vectors.length(), kRowsAtOnce, [&](std::size_t i) {
      const auto index = static_cast<std::int64_t>(i);
      if (vectors.IsValid(index) &&
          std::cmp_not_equal(vectors.value_length(index), plan.dimension)) {
        throw WrongLength(plan.column->field, rows[first_row + i], vectors.value_length(index),
                          plan.dimension);
      }
      const float* vector = UsableVector(vectors, index, plan.dimension);
      if (vector == nullptr) return;
      if (plan.metric == Metric::kCosine) {
        thread_local std::vector<float> normalised;
        normalised.assign(vector, vector + plan.dimension);
        Normalize(normalised);
        vector = normalised.data();
      }
      for (std::size_t r = first_request[first_row + i]; r < first_request[first_row + i + 1];
           ++r) {
        Distances(plan.metric, {&requests[r].query, 1}, {vector, plan.dimension, 1},
                  requests[r].distance);
      }
    });
    first_row += vectors.length();
  }
}

// How many rows of the pool's worse half are expected to lie within `limit`, if estimates err as
// they did in that half, normally distributed. Rows beyond the pool have worse estimates, so this
// also bounds what they would add. Unlike a plain count of such rows, it is useful even if k is 1.
//
// Rows at the distance `zero_vector` are left out, as their errors are not typical. If they are
// most of the half, nothing is known, and the result is infinite.
double ExpectedInWorseHalf(std::span<const Hit> estimated, std::span<const Hit> exact, float limit,
                           float zero_vector) {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double within = 0;
  for (std::size_t i = estimated.size() / 2; i < estimated.size(); ++i) {
    if (exact[i].distance == kExcluded || exact[i].distance == zero_vector) continue;
    const double error = double{exact[i].distance} - estimated[i].distance;
    count += 1;
    sum += error;
    squares += error * error;
    within += exact[i].distance < limit ? 1 : 0;
  }
  if (count * 4 < static_cast<double>(estimated.size())) return kExcluded;
  const double spread = std::sqrt(squares / count - sum * sum / (count * count));
  if (!(spread > 0)) return within;
  double expected = 0;
  for (const Hit& hit : estimated.subspan(estimated.size() / 2)) {
    expected +=
        std::erfc((hit.distance + sum / count - limit) / (spread * std::numbers::sqrt2)) / 2;
  }
  // If the errors have heavier tails than a normal distribution, the plain count is higher.
  return std::max(expected, within);
}

// Under cosine a zero vector is at distance 1, but codecs that work by L2 estimate half of that.
float ZeroVectorDistance(const SearchPlan& plan, const float* query) {
  return plan.metric == Metric::kCosine && Norm({query, plan.dimension}) > 0 ? 1 : kExcluded;
}

}  // namespace

std::vector<std::vector<Hit>> MeasureCandidates(const TableSnapshot& snapshot,
                                                const SearchPlan& plan, QueryBatch queries,
                                                std::span<const Candidates> candidates,
                                                Context& context) {
  std::vector<std::vector<Hit>> measured(candidates.size());
  std::vector<Rescoring> requests;
  for (std::size_t q = 0; q < candidates.size(); ++q) {
    measured[q] = candidates[q].estimated;
    for (Hit& hit : measured[q]) {
      hit.distance = kExcluded;
      requests.push_back({hit.row, queries[q].vector, &hit.distance});
    }
  }
  std::ranges::sort(requests, {}, &Rescoring::row);
  constexpr std::size_t kFetchBytes = 16 << 20;  // Bounds the vectors that are held at once.
  const std::size_t step = 1 + kFetchBytes / (plan.dimension * sizeof(float));
  for (std::size_t first = 0; first < requests.size(); first += step) {
    MeasureRows(snapshot, plan,
                std::span(requests).subspan(first, std::min(step, requests.size() - first)),
                context);
  }
  return measured;
}

std::size_t FirstPool(const SearchPlan& plan) {
  if (plan.refine) return SaturatingProduct(plan.k, std::max<std::size_t>(*plan.refine, 1));
  constexpr std::size_t kFewestToEstimateErrors = 40;
  const std::size_t factor = HasSmallDiskAnn(plan) ? kSmallDiskAnnFactor : kFirstFactor;
  return std::max(SaturatingProduct(plan.likely_k(), factor), kFewestToEstimateErrors);
}

// Each round searches anew, so few large steps cost less than many small ones. A search within a
// radius began with a guess, and takes larger ones until it has the usual pool for its k.
std::size_t NextPool(const SearchPlan& plan, std::size_t pool) {
  constexpr std::size_t kGrowth = 4;
  constexpr std::size_t kGrowthFromGuess = 8;
  const std::size_t usual = SaturatingProduct(plan.k, kFirstFactor);
  if (plan.refine || 2 * pool > usual) return SaturatingProduct(pool, kGrowth);
  return std::min(SaturatingProduct(pool, kGrowthFromGuess), usual);
}

bool NeedsRescoring(const SearchPlan& plan, std::span<const Candidates> candidates) {
  // An absent `refine` is not 0.
  return plan.refine != 0 && std::ranges::any_of(candidates, [](const Candidates& found) {
           return !found.estimated.empty();
         });
}

std::vector<Neighbours> RefineCandidates(const TableSnapshot& snapshot, const SearchPlan& plan,
                                         QueryBatch queries, std::vector<Candidates> candidates,
                                         std::size_t pool, Context& context) {
  const bool rescores = NeedsRescoring(plan, candidates);
  std::vector<std::vector<Hit>> exact;
  if (rescores) exact = MeasureCandidates(snapshot, plan, queries, candidates, context);

  std::vector<Neighbours> results(candidates.size());
  for (std::size_t q = 0; q < results.size(); ++q) {
    std::vector<Hit>& hits = results[q].hits = std::move(candidates[q].exact);
    const std::vector<Hit>& estimated = candidates[q].estimated;
    if (estimated.empty()) continue;
    if (rescores) context.counters.rows_refined += std::ssize(estimated);
    MergeHits(rescores ? exact[q] : estimated, plan.k, hits);
    if (estimated.size() < pool) continue;
    if (plan.refine) {
      // Rows that could not be estimated come first, and take none of the candidates' places.
      const auto unknown = std::ranges::count(estimated, -kNoLimit, &Hit::distance);
      results[q].pool_too_small =
          rescores && pool - static_cast<std::size_t>(unknown) < FirstPool(plan);
      continue;
    }
    const float limit =
        hits.size() < plan.k ? plan.radius : std::min(hits.back().distance, plan.radius);
    const auto wanted = std::ranges::upper_bound(hits, limit, {}, &Hit::distance) - hits.begin();
    // Probing has the other half of the tolerated misses.
    const double tolerated =
        static_cast<double>(std::max<std::ptrdiff_t>(wanted, 1)) * (1 - plan.recall) / 2;
    results[q].pool_too_small =
        limit == kNoLimit ||
        ExpectedInWorseHalf(estimated, exact[q], limit,
                            ZeroVectorDistance(plan, queries[q].vector)) > tolerated;
  }
  return results;
}

}  // namespace lakesift
