// Lloyd's iterations, which alone would keep whatever imbalance the first centroids have. So
// between rounds the centroids of the smallest lists are moved to split the largest.
#include "vector/kmeans.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>

#include "base/errors.h"
#include "io/thread_pool.h"
#include "vector/nearest_centroid.h"

namespace lakesift {
namespace {

// More iterations give tighter lists and slower builds. The first, rough ones use part of the
// sample and rebalance the lists. The rest use all of it, and reseed only empty lists.
constexpr int kRoughRounds = 10;
constexpr int kRounds = 12;
constexpr std::size_t kRoughSamplePerCentroid = 64;
// A small list's centroid is moved to split a list that is more than this many times as large.
constexpr std::size_t kImbalance = 3;
// Iterations that refine the direction of a split.
constexpr int kSplitRounds = 3;

using Members = std::span<const std::uint32_t>;

void WriteMean(VectorRows vectors, Members members, float* mean) {
  std::vector<double> sums(vectors.dimension);
  for (const std::uint32_t member : members) {
    const float* vector = vectors.row(member);
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += vector[j];
  }
  const auto count = static_cast<double>(members.size());
  for (std::size_t j = 0; j < sums.size(); ++j) mean[j] = static_cast<float>(sums[j] / count);
}

// Cuts a list in two through its mean, across the direction in which it is widest, and puts the
// halves' means in `centroid` and `other`. Changes nothing if its vectors cannot be told apart.
void Split(VectorRows vectors, Members members, float* centroid, float* other) {
  const std::size_t dimension = vectors.dimension;
  const std::vector<float> mean(centroid, centroid + dimension);
  // The cutting plane passes through the mean, perpendicular to the line between the two `ends`.
  std::vector<float> ends = mean;
  ends.insert(ends.end(), vectors.row(members[0]), vectors.row(members[0] + 1));
  const std::array<const float*, 2> end_rows = {ends.data(), ends.data() + dimension};
  std::vector<float> distances(2 * members.size());
  for (int round = 0; round < kSplitRounds; ++round) {
    std::array<float, 2> lean{};
    Distances(Metric::kL2, end_rows, {mean.data(), dimension, 1}, lean.data());
    Distances(Metric::kL2, end_rows, vectors, members, distances.data());
    std::array<std::vector<std::uint32_t>, 2> halves;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const bool second = distances[i] - distances[members.size() + i] > lean[0] - lean[1];
      halves[second ? 1 : 0].push_back(members[i]);
    }
    if (halves[0].empty() || halves[1].empty()) return;
    WriteMean(vectors, halves[0], ends.data());
    WriteMean(vectors, halves[1], ends.data() + dimension);
  }
  std::copy_n(end_rows[0], dimension, centroid);
  std::copy_n(end_rows[1], dimension, other);
}

std::size_t NearestOther(VectorRows centroids, std::size_t list) {
  const float* own = centroids.row(list);
  Buffer<float> distances(centroids.count);
  Distances(Metric::kL2, {&own, 1}, centroids, distances.data());
  distances[list] = std::numeric_limits<float>::infinity();
  return static_cast<std::size_t>(std::ranges::min_element(distances) - distances.begin());
}

struct Move {
  std::size_t from = 0;
  std::size_t to = 0;
};

// Pairs the smallest lists with the largest. No list is in two moves.
std::vector<Move> ChooseMoves(VectorRows centroids, VectorRows vectors, const ListMembers& members,
                              bool balance, Context& context) {
  std::vector<std::size_t> order(centroids.count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t list) { return members[list].size(); });
  const auto is_one_point = [&](Members list) {
    return std::ranges::all_of(list, [&](auto i) {
      return std::equal(vectors.row(i), vectors.row(i + 1), vectors.row(list[0]));
    });
  };
  // A list that is about to take in a neighbour's vectors is no longer small.
  std::vector<bool> grows(centroids.count);
  std::vector<Move> moves;
  for (std::size_t low = 0, high = centroids.count - 1; low < high;) {
    context.CheckCancelled();
    const Members small = members[order[low]];
    const Members large = members[order[high]];
    if (large.size() <= kImbalance * small.size() || !(balance || small.empty())) break;
    if (is_one_point(large)) {
      --high;
    } else if (grows[order[low]] && !small.empty()) {
      ++low;
    } else {
      if (!small.empty()) grows[NearestOther(centroids, order[low])] = true;
      moves.push_back({.from = order[low++], .to = order[high--]});
    }
  }
  return moves;
}

}  // namespace

void UpdateCentroids(VectorRows vectors, std::span<const std::uint32_t> nearest, bool balance,
                     std::span<float> values, Context& context) {
  const VectorRows centroids{values.data(), vectors.dimension, values.size() / vectors.dimension};
  const auto centroid = [&](std::size_t list) { return &values[list * vectors.dimension]; };
  const ListMembers members(nearest, centroids.count);
  ParallelFor(centroids.count, [&](std::size_t list) {
    if (!members[list].empty()) WriteMean(vectors, members[list], centroid(list));
  });
  const std::vector<Move> moves = ChooseMoves(centroids, vectors, members, balance, context);
  ParallelFor(moves.size(), [&](std::size_t i) {
    Split(vectors, members[moves[i].to], centroid(moves[i].to), centroid(moves[i].from));
  });
}

std::vector<float> TrainCentroids(VectorRows sample, std::size_t count, Context& context) {
  LAKESIFT_CHECK(count > 0 && count <= sample.count);
  VectorRows part = sample;
  part.count = std::min(sample.count, count * kRoughSamplePerCentroid);
  std::vector<float> centroids(sample.values, sample.row(count));
  for (int round = 0; round < kRounds; ++round) {
    context.ReportProgress("training", round, kRounds);
    const bool rough = round < kRoughRounds;
    const VectorRows used = rough ? part : sample;
    const Assignment nearest =
        AssignToCentroids(used, {centroids.data(), sample.dimension, count}, context);
    UpdateCentroids(used, nearest.lists, /*balance=*/rough, centroids, context);
  }
  context.ReportProgress("training", kRounds, kRounds);
  return centroids;
}

}  // namespace lakesift
