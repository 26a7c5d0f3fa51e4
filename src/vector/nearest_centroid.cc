#include "vector/nearest_centroid.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include "base/errors.h"
#include "io/thread_pool.h"
#include "vector/centroid_kernel.h"

namespace lakesift {
namespace {

// Scores round in proportion to a vector's squared distance from the origin. They cannot be trusted
// to rank centroids that are nearer to it than this share of that.
constexpr float kLeastTrustedShare = 1e-3F;

std::size_t CeilDiv(std::size_t a, std::size_t b) { return (a + b - 1) / b; }

float SquaredDistance(const float* a, const float* b, std::size_t dimension) {
  float distance = 0;
  Distances(Metric::kL2, {&a, 1}, {b, dimension, 1}, &distance);
  return distance;
}

// The median of each component over some of the centroids: an outlier would drag a mean away.
std::vector<float> Middle(VectorRows centroids) {
  constexpr std::size_t kMostCentroids = 63;
  std::vector<float> middle(centroids.dimension);
  std::vector<float> values(std::min(centroids.count, kMostCentroids));
  for (std::size_t j = 0; j < middle.size(); ++j) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = centroids.row(i * centroids.count / values.size())[j];
    }
    const auto median = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, median);
    middle[j] = *median;
  }
  return middle;
}

// Ranks centroids by c.c - 2 c.x, with the origin moved among them so that little cancels.
class Assigner {
 public:
  explicit Assigner(VectorRows centroids) : centroids_(centroids), origin_(Middle(centroids)) {
    const std::size_t width = CentroidPanelWidth();
    const std::size_t panel_size = (centroids.dimension + 1) * width;
    panel_count_ = CeilDiv(centroids.count, width);
    panels_ = Buffer<float>(panel_count_ * panel_size);
    std::ranges::fill(panels_, 0.0F);
    for (std::size_t i = 0; i < panel_count_ * width; ++i) {
      float* column = panels_.data() + i / width * panel_size + i % width;
      if (i >= centroids.count) {
        column[0] = std::numeric_limits<float>::infinity();
        continue;
      }
      column[0] = SquaredDistance(centroids.row(i), origin_.data(), origin_.size());
      for (std::size_t j = 0; j < origin_.size(); ++j) {
        column[(j + 1) * width] = -2 * (centroids.row(i)[j] - origin_[j]);
      }
    }
  }

  // At most kCentroidBlockRows vectors.
  void Assign(VectorRows vectors, std::uint32_t* lists, float* distances) const {
    const std::size_t dimension = vectors.dimension;
    const std::size_t padded = CeilDiv(vectors.count, kCentroidTileRows) * kCentroidTileRows;
    Buffer<float> moved(padded * dimension);
    for (std::size_t r = 0; r < vectors.count; ++r) {
      std::transform(vectors.row(r), vectors.row(r + 1), origin_.data(),
                     moved.data() + r * dimension, std::minus());
    }
    std::fill(moved.data() + vectors.count * dimension, moved.end(), 0.0F);
    std::array<std::uint32_t, kCentroidBlockRows> nearest{};
    LeastScores(panels_.data(), panel_count_, moved.data(), padded, dimension, nearest.data());

    std::array<float, kCentroidBlockRows> from_origin{};
    const float* origin = origin_.data();
    Distances(Metric::kL2, {&origin, 1}, vectors, from_origin.data());
    for (std::size_t r = 0; r < vectors.count; ++r) {
      lists[r] = nearest[r];
      distances[r] = SquaredDistance(vectors.row(r), centroids_.row(nearest[r]), dimension);
      if (distances[r] > 0 && distances[r] <= kLeastTrustedShare * from_origin[r]) {
        AssignExactly(vectors.row(r), lists[r], distances[r]);
      }
    }
  }

 private:
  void AssignExactly(const float* vector, std::uint32_t& list, float& distance) const {
    Buffer<float> all(centroids_.count);
    Distances(Metric::kL2, {&vector, 1}, centroids_, all.data());
    list = static_cast<std::uint32_t>(std::ranges::min_element(all) - all.begin());
    distance = all[list];
  }

  VectorRows centroids_;
  std::vector<float> origin_;
  std::size_t panel_count_ = 0;
  Buffer<float> panels_;
};

}  // namespace

Assignment AssignToCentroids(VectorRows vectors, VectorRows centroids, Context& context) {
  LAKESIFT_CHECK(centroids.count > 0 && centroids.dimension == vectors.dimension);
  const Assigner assigner(centroids);
  Assignment result{Buffer<std::uint32_t>(vectors.count), Buffer<float>(vectors.count)};
  ParallelFor(CeilDiv(vectors.count, kCentroidBlockRows), [&](std::size_t block) {
    context.CheckCancelled();
    const std::size_t first = block * kCentroidBlockRows;
    const std::size_t count = std::min(kCentroidBlockRows, vectors.count - first);
    assigner.Assign({vectors.row(first), vectors.dimension, count}, &result.lists[first],
                    &result.distances[first]);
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
