#include "vector/nearest_centroid.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "base/errors.h"
#include "base/scratch.h"
#include "io/thread_pool.h"
#include "vector/byte_codes.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

struct Nearest {
  std::uint32_t list = 0;
  float distance = 0;
};

// Measures the centroid with the best bound, and then those whose bounds it does not rule out.
Nearest NearestOf(const float* vector, VectorRows centroids, std::span<float> bounds) {
  Nearest best{static_cast<std::uint32_t>(IndexOfSmallest(bounds))};
  Distances(Metric::kL2, {&vector, 1}, centroids, {&best.list, 1}, &best.distance);
  bounds[best.list] = kExcluded;

  thread_local Scratch<std::uint32_t> rival_scratch;
  std::uint32_t* const rivals = rival_scratch.Get(bounds.size() + kSelectionPadding);
  const std::size_t count = SelectSmallest(bounds, best.distance, bounds.size(), rivals);
  if (count == 0) return best;
  float* const distances = bounds.data();
  Distances(Metric::kL2, {&vector, 1}, centroids, {rivals, count}, distances);
  for (std::size_t i = 0; i < count; ++i) {
    if (std::pair(distances[i], rivals[i]) < std::pair(best.distance, best.list))
      best = {rivals[i], distances[i]};
  }
  return best;
}

}  // namespace

Assignment AssignToCentroids(VectorRows vectors, VectorRows centroids, Context& context) {
  LAKESIFT_CHECK(centroids.count > 0 && centroids.dimension == vectors.dimension);
  const ByteCodes codes = ByteCodes::Encode(Metric::kL2, centroids);
  const std::size_t stride = codes.padded_count();
  Assignment result{Buffer<std::uint32_t>(vectors.count), Buffer<float>(vectors.count)};
  constexpr std::size_t kAtOnce = ByteCodes::kMaxQueries;
  // Amortises handing out work and checking for cancellation.
  constexpr std::size_t kStepsPerTask = 32;
  ParallelForEach((vectors.count + kAtOnce - 1) / kAtOnce, kStepsPerTask, [&](std::size_t step) {
    if (step % kStepsPerTask == 0) context.CheckCancelled();
    const std::size_t first = step * kAtOnce;
    const std::size_t count = std::min(kAtOnce, vectors.count - first);
    std::array<const float*, kAtOnce> rows{};
    for (std::size_t i = 0; i < count; ++i) rows[i] = vectors.row(first + i);
    thread_local Scratch<float> scratch;
    float* const bounds = scratch.Get(count * stride);
    if (codes.usable) {
      std::array<float, kAtOnce> least{};
      codes.LowerBounds({rows.data(), count}, nullptr, bounds, least.data());
    } else {
      std::fill_n(bounds, count * stride, 0.0F);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Nearest nearest = NearestOf(rows[i], centroids, {bounds + i * stride, centroids.count});
      result.lists[first + i] = nearest.list;
      result.distances[first + i] = nearest.distance;
    }
  });
  return result;
}

ListMembers::ListMembers(std::span<const std::uint32_t> lists, std::size_t list_count)
    : starts_(list_count + 1), members_(lists.size()) {
  for (const std::uint32_t list : lists) ++starts_[list + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<std::size_t> next = starts_;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    members_[next[lists[i]]++] = static_cast<std::uint32_t>(i);
  }
}

}  // namespace lakesift
