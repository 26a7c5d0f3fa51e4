#include "companion/list_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/simd_targets.h"
#include "vector/selection.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "companion/list_model.cc"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h, which compiles this file once for each CPU target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;

// A row's distance is |p - c|^2 + own - 2 r.(p - c). The last term has a part along the centroid,
// whose moments are known, and one across it, which is taken to point anywhere.
void ForecastImpl(const ListModel& model, const ListModel::Query& query, std::size_t first,
                  std::size_t end, float* to_centroids, const ListForecast& forecast) {
  const std::uint32_t* const centroids = model.centroids().data();
  const std::int32_t* const dots = query.dots;
  const std::uint32_t first_centroid = centroids[first];
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const hn::RebindToUnsigned<Floats> du;
  const auto square = hn::Set(d, query.square);
  const auto step = hn::Set(d, query.step);
  const auto two = hn::Set(d, 2);
  for (std::size_t i = first; i < end; i += hn::Lanes(d)) {
    const auto get = [&](ListModel::Column name)
                         HWY_ATTR { return hn::Load(d, model.column(name) + i); };
    const auto norm = get(ListModel::kCentroidNorm);
    // Each list has the centroid of the one before or the next, so one vector holds all their dots.
    const auto places = hn::Sub(hn::LoadU(du, centroids + i), hn::Set(du, centroids[i]));
    const auto sum = hn::TableLookupLanes(hn::LoadU(di, dots + (centroids[i] - first_centroid)),
                                          hn::IndicesFromVec(di, places));
    const auto dot = hn::Mul(hn::ConvertTo(d, sum), hn::Mul(step, get(ListModel::kCentroidScale)));
    const auto squares = hn::MulAdd(norm, norm, square);
    const auto to_centroid = hn::ZeroIfNegative(hn::NegMulAdd(two, dot, squares));
    const auto along = hn::MulSub(dot, get(ListModel::kInverseNorm), norm);
    const auto twice = hn::Mul(two, along);
    const auto mean = hn::NegMulAdd(twice, get(ListModel::kAlongMean),
                                    hn::Add(to_centroid, get(ListModel::kOwnMean)));
    const auto slope = hn::MulSub(twice, get(ListModel::kAlongVariance),
                                  hn::Mul(two, get(ListModel::kCovariance)));
    const auto variance =
        hn::MulAdd(get(ListModel::kAcrossVariance),
                   hn::ZeroIfNegative(hn::NegMulAdd(along, along, to_centroid)),
                   hn::ZeroIfNegative(hn::MulAdd(twice, slope, get(ListModel::kOwnVariance))));
    // Rows that are all alike are still known no better than the centroid's distance is.
    const auto least = hn::MulAdd(squares, hn::Set(d, 1e-5F), hn::Set(d, 1e-12F));
    hn::Store(to_centroid, d, to_centroids + i);
    hn::Store(mean, d, &forecast.mean[i]);
    hn::Store(hn::ApproximateReciprocalSqrt(hn::MulAdd(least, least, variance)), d,
              &forecast.inverse_deviation[i]);
  }
}

// In few dimensions a cosine has thinner tails than a normal variable. The series that corrects for
// it is that of -log(1 - u^2) / u^2, for a cosine u.
void StandardiseImpl(const ListForecast& forecast, float limit, float concentration,
                     float* scores) {
  const Floats d;
  const auto farthest = hn::Set(d, 100);
  for (std::size_t i = 0; i < forecast.size; i += hn::Lanes(d)) {
    const auto gap = hn::Sub(hn::Load(d, &forecast.mean[i]), hn::Set(d, limit));
    const auto score = hn::Clamp(hn::Mul(gap, hn::Load(d, &forecast.inverse_deviation[i])),
                                 hn::Neg(farthest), farthest);
    const auto u2 = hn::Mul(hn::Mul(score, score), hn::Set(d, concentration));
    const auto series =
        hn::MulAdd(u2, hn::MulAdd(u2, hn::Set(d, 1.0F / 3), hn::Set(d, 0.5F)), hn::Set(d, 1));
    hn::Store(hn::Mul(score, hn::Sqrt(series)), d, scores + i);
  }
}

// The normal tail beyond x is near to exp(-linear x - quadratic x^2) / 2 (Lin, 1989).
constexpr float kTailLinear = 0.717F;
constexpr float kTailQuadratic = 0.416F;

// The power is made in a float's own bits, which errs by a few percent.
float ExpectRowsImpl(std::span<const float> scores, const float* rows, float spread, float most,
                     float* expected) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  constexpr float kOctave = 1 << 23;
  constexpr float kPerNat = kOctave * std::numbers::log2e_v<float>;
  const auto linear = hn::Set(d, kTailLinear * kPerNat / spread);
  const auto quadratic = hn::Set(d, kTailQuadratic * kPerNat / (spread * spread));
  const auto half = hn::Set(d, 125.96F * kOctave);
  const auto least = hn::Set(d, 48 * kOctave);  // Far from denormal numbers, which are slow.
  auto sum = hn::Zero(d);
  for (std::size_t i = 0; i < scores.size(); i += hn::Lanes(d)) {
    const auto score = hn::Load(d, &scores[i]);
    const auto x = hn::Abs(score);
    const auto bits = hn::Max(hn::NegMulAdd(x, hn::MulAdd(x, quadratic, linear), half), least);
    const auto tail = hn::BitCast(d, hn::ConvertInRangeTo(di, bits));
    const auto chance = hn::IfNegativeThenElse(score, hn::Sub(hn::Set(d, 1), tail), tail);
    const auto count = hn::Min(hn::Mul(chance, hn::Load(d, rows + i)), hn::Set(d, most));
    hn::Store(count, d, expected + i);
    sum = hn::Add(sum, count);
  }
  return hn::ReduceSum(d, sum);
}

float RankByYieldImpl(std::span<const float> expected, const float* inverse_costs, float* keys) {
  const Floats d;
  auto sum = hn::Zero(d);
  for (std::size_t i = 0; i < expected.size(); i += hn::Lanes(d)) {
    const auto count = hn::Load(d, &expected[i]);
    const auto inverse_cost = hn::Load(d, inverse_costs + i);
    hn::Store(hn::Neg(hn::Mul(count, inverse_cost)), d, keys + i);
    sum = hn::Add(sum, hn::IfThenElseZero(hn::Gt(inverse_cost, hn::Zero(d)), count));
  }
  return hn::ReduceSum(d, sum);
}

void RankByDistanceImpl(const ListForecast& forecast, const float* inverse_costs, float scale,
                        float shift, float* keys) {
  const Floats d;
  const auto deviations = hn::Set(d, 2);
  for (std::size_t i = 0; i < forecast.size; i += hn::Lanes(d)) {
    const auto deviation = hn::ApproximateReciprocal(hn::Load(d, &forecast.inverse_deviation[i]));
    const auto near = hn::NegMulAdd(deviations, deviation, hn::Load(d, &forecast.mean[i]));
    const auto key = hn::Clamp(hn::MulAdd(near, hn::Set(d, scale), hn::Set(d, shift)),
                               hn::Set(d, -kNoLimit), hn::Set(d, kNoLimit));
    const auto is_open = hn::Gt(hn::Load(d, inverse_costs + i), hn::Zero(d));
    hn::Store(hn::IfThenElse(is_open, key, hn::Set(d, kExcluded)), d, keys + i);
  }
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(ForecastImpl);
HWY_EXPORT(StandardiseImpl);
HWY_EXPORT(ExpectRowsImpl);
HWY_EXPORT(RankByYieldImpl);
HWY_EXPORT(RankByDistanceImpl);

ListModel::ListModel(const SegmentHead& head)
    : size_(PaddedListCount(head.lists.size())),
      concentration_(head.concentration),
      columns_(kColumnCount * size_) {
  std::ranges::fill(columns_, 0.0F);
  const std::size_t width = head.layout().width;
  for (std::size_t i = 0; i < head.lists.size(); ++i) {
    const ListEntry& list = head.lists[i];
    std::int32_t square = 0;
    for (const std::int8_t value : std::span(head.centroids).subspan(list.centroid * width, width))
      square += value * value;
    const float norm = head.centroid_scales[list.centroid] * std::sqrt(static_cast<float>(square));
    const auto set = [&](Column name, float value) { columns_[name * size_ + i] = value; };
    centroids_.push_back(list.centroid);
    set(kCentroidScale, head.centroid_scales[list.centroid]);
    set(kCentroidNorm, norm);
    set(kInverseNorm, norm > 0 ? 1 / norm : 0);
    set(kOwnMean, list.stats.own_mean);
    set(kOwnVariance, list.stats.own_variance);
    set(kAlongMean, list.stats.along_mean);
    set(kAlongVariance, list.stats.along_variance);
    set(kCovariance, list.stats.covariance);
    set(kAcrossVariance, 4 * concentration_ * list.stats.across_square);
  }
  centroids_.resize(size_, head.lists.back().centroid);
}

void ListModel::Forecast(const Query& query, std::size_t first, std::size_t end, float* to_centroid,
                         const ListForecast& forecast) const {
  HWY_DYNAMIC_DISPATCH(ForecastImpl)(*this, query, first, end, to_centroid, forecast);
}

void ListModel::Standardise(const ListForecast& forecast, float limit, float* scores) const {
  HWY_DYNAMIC_DISPATCH(StandardiseImpl)(forecast, limit, concentration_, scores);
}

float ExpectRows(std::span<const float> scores, const float* rows, float spread, float most,
                 float* expected) {
  return HWY_DYNAMIC_DISPATCH(ExpectRowsImpl)(scores, rows, spread, most, expected);
}

float ScoreOfChance(double chance) {
  constexpr double kLinear = HWY_STATIC_DISPATCH(kTailLinear);
  constexpr double kQuadratic = HWY_STATIC_DISPATCH(kTailQuadratic);
  return static_cast<float>(
      (std::sqrt(kLinear * kLinear - 4 * kQuadratic * std::log(2 * chance)) - kLinear) /
      (2 * kQuadratic));
}

float RankByYield(std::span<const float> expected, const float* inverse_costs, float* keys) {
  return HWY_DYNAMIC_DISPATCH(RankByYieldImpl)(expected, inverse_costs, keys);
}

void RankByDistance(const ListForecast& forecast, const float* inverse_costs, float scale,
                    float shift, float* keys) {
  HWY_DYNAMIC_DISPATCH(RankByDistanceImpl)(forecast, inverse_costs, scale, shift, keys);
}

}  // namespace lakesift
#endif
