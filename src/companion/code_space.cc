#include "companion/code_space.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "vector/distance.h"

namespace lakesift {
namespace {

constexpr std::uint64_t kRotationSeed = 1;  // Part of the format.

}  // namespace

double SquaredNorm(std::span<const float> vector) {
  std::array<double, 8> sums{};  // Independent, so that they are added at once.
  std::size_t j = 0;
  for (; j + sums.size() <= vector.size(); j += sums.size()) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += double{vector[j + i]} * vector[j + i];
  }
  double total = 0;
  for (; j < vector.size(); ++j) total += double{vector[j]} * vector[j];
  for (const double sum : sums) total += sum;
  return total;
}

CodeSpace::CodeSpace(const SegmentHead& head)
    : metric_(head.metric),
      width_(head.layout().width),
      mean_(head.mean),
      mean_square_(SquaredNorm(mean_)),
      scale_(head.scale),
      typical_norm_(head.typical_norm),
      rotation_(head.dimension, kRotationSeed) {}

float CodeSpace::Map(const float* vector, float stretch, float* out, float* scratch) const {
  const float inverse = 1 / scale_;
  const float* mean = mean_.data();
  const std::size_t dimension = mean_.size();
  for (std::size_t j = 0; j < dimension; ++j) out[j] = (stretch * vector[j] - mean[j]) * inverse;
  std::fill(out + dimension, out + width_, 0.0F);
  const float norm = Norm({out, width_});
  rotation_.Apply(out, scratch);
  return norm * norm;
}

CodeSpace::Row CodeSpace::MapRow(const float* vector, float* out, float* scratch) const {
  const float square = Map(vector, 1, out, scratch);
  const double own = metric_ == Metric::kL2 ? 0
                                            : (mean_square_ - SquaredNorm({vector, mean_.size()})) /
                                                  (double{scale_} * scale_);
  if (!(square <= kLargestSquare && std::abs(own) <= kLargestSquare)) return {};
  return {true, static_cast<float>(own)};
}

CodeSpace::Query CodeSpace::MapQuery(const float* vector, float* out, float* scratch) const {
  constexpr double kLargest = 1e22;  // Times kLargestSquare, it is still a float.
  constexpr double kSmallest = 1e-30;
  double scale = double{scale_} * scale_;
  double shift = 0;
  float stretch = 1;
  if (metric_ != Metric::kL2) {
    const double square = SquaredNorm({vector, mean_.size()});
    if (square == 0) return {};  // All rows tie.
    if (metric_ == Metric::kInnerProduct)
      stretch = static_cast<float>(std::clamp(typical_norm_ / std::sqrt(square), kSmallest, 1e30));
    scale /= 2.0 * stretch;
    shift = (metric_ == Metric::kCosine ? 1 : 0) -
            (square * stretch * stretch + mean_square_) / (2.0 * stretch);
  }
  const float square = Map(vector, stretch, out, scratch);
  if (!(square <= kLargestSquare && scale >= kSmallest && scale <= kLargest &&
        std::abs(shift) <= kLargest * kLargestSquare)) {
    return {};
  }
  return {true, square, static_cast<float>(scale), static_cast<float>(shift)};
}

}  // namespace lakesift
