// Predicts, from a list's statistics, how its rows' distances from a query are distributed, and so
// how many of them lie within a limit. All arrays have an entry for each list, are aligned, and are
// padded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "companion/segment_head.h"

namespace lakesift {

// Whole vectors on any CPU.
inline constexpr std::size_t kListPadding = 16;
// The length of those arrays.
inline std::size_t PaddedListCount(std::size_t lists) {
  return (lists + kListPadding - 1) / kListPadding * kListPadding;
}

struct ListForecast {
  float* mean = nullptr;
  float* inverse_deviation = nullptr;
  std::size_t size = 0;
};

// The statistics of a segment's lists, a column for each.
class ListModel {
 public:
  enum Column : std::uint8_t {
    kCentroidScale,
    kCentroidNorm,
    kInverseNorm,
    kOwnMean,
    kOwnVariance,
    kAlongMean,
    kAlongVariance,
    kCovariance,
    kAcrossVariance,  // Of the distance, for each unit of the query's squared offset across.
    kColumnCount,
  };

  explicit ListModel(const SegmentHead& head);

  std::size_t size() const { return size_; }
  std::size_t bytes() const { return columns_.bytes() + size_ * sizeof(centroids_[0]); }
  const float* column(Column name) const { return columns_.data() + name * size_; }
  // They ascend by at most 1. The padding has the last.
  std::span<const std::uint32_t> centroids() const { return centroids_; }

  // The query's dot product with a centroid's bytes is `step` times its entry in `dots`.
  struct Query {
    float square = 0;
    float step = 0;
    // From the centroid of list `first` on, with room for kListPadding more.
    const std::int32_t* dots = nullptr;
  };
  // For the lists from `first` to before `end`, which are padded counts. It also gives the squared
  // distances to their centroids.
  void Forecast(const Query& query, std::size_t first, std::size_t end, float* to_centroid,
                const ListForecast& forecast) const;

  // How many standard deviations of a normal distribution `limit` is below each list's distances.
  void Standardise(const ListForecast& forecast, float limit, float* scores) const;

 private:
  std::size_t size_;
  float concentration_;
  Buffer<float> columns_;
  std::vector<std::uint32_t> centroids_;
};

// Each list's expected rows within the limit, and at most `most`, if its distances are `spread`
// times as scattered as forecast. Returns their sum.
float ExpectRows(std::span<const float> scores, const float* rows, float spread, float most,
                 float* expected);
// The score at which ExpectRows gives a row this chance, which is below a half, at a spread of 1.
float ScoreOfChance(double chance);

// Sets each list's negated expected rows per unit of cost, so that the best is the smallest.
// Returns the expected rows of the lists whose inverse cost is not 0.
float RankByYield(std::span<const float> expected, const float* inverse_costs, float* keys);

// Sets each list's key to a distance near to its best rows', or kExcluded if its inverse cost is 0.
void RankByDistance(const ListForecast& forecast, const float* inverse_costs, float scale,
                    float shift, float* keys);

}  // namespace lakesift
