#include "search/refine.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "io/thread_pool.h"
#include "search/stored_vectors.h"
#include "table/column_reader.h"

namespace lakesift {
namespace {

std::size_t SaturatingProduct(std::size_t a, std::size_t b) {
  return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

// One candidate of one query, and where its exact distance goes.
struct Request {
  RowId row;
  const float* query = nullptr;
  float* distance = nullptr;
};

// The requests ascend by row. A row without a usable vector keeps its distance.
void MeasureRows(const TableSnapshot& snapshot, const SearchPlan& plan,
                 std::span<const Request> requests, Context& context) {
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
    constexpr std::size_t kRowsAtOnce = 256;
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
  context.counters.rows_refined += std::ssize(requests);
}

// For each query, the exact distance of each estimated candidate, or kExcluded.
std::vector<std::vector<float>> MeasureCandidates(const TableSnapshot& snapshot,
                                                  const SearchTask& task,
                                                  std::span<const Candidates> candidates,
                                                  Context& context) {
  std::vector<std::vector<float>> distances(candidates.size());
  std::vector<Request> requests;
  for (std::size_t q = 0; q < candidates.size(); ++q) {
    distances[q].assign(candidates[q].estimated.size(), kExcluded);
    for (std::size_t i = 0; i < distances[q].size(); ++i) {
      requests.push_back({candidates[q].estimated[i].row, task.queries[q], &distances[q][i]});
    }
  }
  std::ranges::sort(requests, {}, &Request::row);
  constexpr std::size_t kFetchBytes = 16 << 20;
  const std::size_t step = 1 + kFetchBytes / (task.plan.dimension * sizeof(float));
  for (std::size_t first = 0; first < requests.size(); first += step) {
    MeasureRows(snapshot, task.plan,
                std::span(requests).subspan(first, std::min(step, requests.size() - first)),
                context);
  }
  return distances;
}

// How many of the pool's worse half should be expected to come within `limit`, given the errors
// seen in that half. The chance falls as estimates worsen, so the rows beyond the pool add less.
// Unlike a count of those that did, this is telling even when k is 1. Rows at the distance `blank`
// tell nothing of the others' errors, and a half that they fill says nothing of what lies beyond.
double ExpectedInWorseHalf(std::span<const Hit> estimated, std::span<const float> exact,
                           float limit, float blank) {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double within = 0;
  for (std::size_t i = estimated.size() / 2; i < estimated.size(); ++i) {
    if (exact[i] == kExcluded || exact[i] == blank) continue;
    const double error = double{exact[i]} - estimated[i].distance;
    count += 1;
    sum += error;
    squares += error * error;
    within += exact[i] < limit ? 1 : 0;
  }
  if (count * 4 < static_cast<double>(estimated.size())) return kExcluded;
  const double spread = std::sqrt(squares / count - sum * sum / (count * count));
  if (!(spread > 0)) return within;
  double expected = 0;
  for (const Hit& hit : estimated.subspan(estimated.size() / 2)) {
    expected +=
        std::erfc((hit.distance + sum / count - limit) / (spread * std::numbers::sqrt2)) / 2;
  }
  // Errors with heavy tails show in the count.
  return std::max(expected, within);
}

// The distance of a zero vector under cosine, which codecs that work by L2 estimate at half of it.
float BlankDistance(const SearchPlan& plan, const float* query) {
  return plan.metric == Metric::kCosine && Norm({query, plan.dimension}) > 0 ? 1 : kExcluded;
}

}  // namespace

std::size_t FirstPool(const SearchPlan& plan) {
  if (plan.refine) return SaturatingProduct(plan.k, std::max<std::size_t>(*plan.refine, 1));
  constexpr std::size_t kEnoughToJudgeErrors = 40;
  return std::max(SaturatingProduct(plan.k, 4), kEnoughToJudgeErrors);
}

std::vector<Neighbours> Refine(const TableSnapshot& snapshot, const SearchTask& task,
                               std::vector<Candidates> candidates, Context& context) {
  const SearchPlan& plan = task.plan;
  const bool rescores = task.scope.compressed_shards > 0 && plan.refine != 0;
  std::vector<std::vector<float>> exact;
  if (rescores) exact = MeasureCandidates(snapshot, task, candidates, context);

  std::vector<Neighbours> results(candidates.size());
  for (std::size_t q = 0; q < results.size(); ++q) {
    std::vector<Hit>& hits = results[q].hits = std::move(candidates[q].exact);
    const std::vector<Hit>& estimated = candidates[q].estimated;
    if (estimated.empty()) continue;
    for (std::size_t i = 0; i < estimated.size(); ++i) {
      const float distance = rescores ? exact[q][i] : estimated[i].distance;
      if (distance != kExcluded) hits.push_back({estimated[i].row, distance});
    }
    std::ranges::sort(hits, std::less());
    hits.resize(std::min(hits.size(), plan.k));
    if (plan.refine || estimated.size() < task.pool) continue;
    const double tolerated = static_cast<double>(plan.k) * (1 - plan.recall) / 2;
    results[q].pool_too_small =
        hits.size() < plan.k ||
        ExpectedInWorseHalf(estimated, exact[q], hits.back().distance,
                            BlankDistance(plan, task.queries[q])) > tolerated;
  }
  return results;
}

}  // namespace lakesift
