#include "vector/distance.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/distance.cc"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h, which compiles this file once for each CPU target.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;

// A tile of rows and queries is scored at once, so that each load serves several distances.
constexpr std::size_t kTileRows = 4;
// As many queries as keep all of a tile's sums in registers.
constexpr std::size_t kTileQueries = HWY_MAX_BYTES >= 64 ? 4 : 2;

// Each pair has one accumulator, whatever the tile's shape: that fixes the order of summation.
template <bool kL2, std::size_t kQueries, std::size_t kRows>
HWY_INLINE void Tile(const float* const* queries, const float* const* rows, std::size_t dimension,
                     float offset, float* out, std::size_t out_stride) {
  const Floats d;
  hn::Vec<Floats> sums[kQueries * kRows];
  HWY_UNROLL(16)
  for (auto& sum : sums) sum = hn::Zero(d);
  const auto accumulate = [&](const auto& load) HWY_ATTR {
    HWY_UNROLL(4)
    for (std::size_t r = 0; r < kRows; ++r) {
      const auto row = load(rows[r]);
      HWY_UNROLL(4)
      for (std::size_t q = 0; q < kQueries; ++q) {
        const auto query = load(queries[q]);
        auto& sum = sums[q * kRows + r];
        sum = kL2 ? hn::MulAdd(hn::Sub(row, query), hn::Sub(row, query), sum)
                  : hn::MulAdd(row, query, sum);
      }
    }
  };
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= dimension; i += hn::Lanes(d)) {
    accumulate([&](const float* values) HWY_ATTR { return hn::LoadU(d, values + i); });
  }
  if (i < dimension) {
    accumulate([&](const float* values)
                   HWY_ATTR { return hn::LoadN(d, values + i, dimension - i); });
  }
  HWY_UNROLL(16)
  for (std::size_t pair = 0; pair < kQueries * kRows; ++pair) {
    const float sum = hn::ReduceSum(d, sums[pair]);
    out[pair / kRows * out_stride + pair % kRows] = kL2 ? sum : offset - sum;
  }
}

template <bool kL2, std::size_t kRows>
HWY_INLINE void Strip(std::span<const float* const> queries, const float* const* rows,
                      std::size_t dimension, float offset, float* out, std::size_t out_stride) {
  std::size_t q = 0;
  for (; q + kTileQueries <= queries.size(); q += kTileQueries) {
    Tile<kL2, kTileQueries, kRows>(&queries[q], rows, dimension, offset, out + q * out_stride,
                                   out_stride);
  }
  for (; q < queries.size(); ++q) {
    Tile<kL2, 1, kRows>(&queries[q], rows, dimension, offset, out + q * out_stride, out_stride);
  }
}

template <bool kL2>
void Measure(std::span<const float* const> queries, VectorRows rows, const std::uint32_t* picks,
             std::size_t count, float offset, float* out) {
  // The hardware cannot predict scattered rows, so prefetch this many cache lines ahead.
  constexpr std::size_t kLinesAhead = 48;
  constexpr std::size_t kLineFloats = 16;
  constexpr std::size_t kMaxLinesPerRow = 8;  // The hardware follows a longer row by itself.
  const std::size_t lines = std::min(hwy::DivCeil(rows.dimension, kLineFloats), kMaxLinesPerRow);
  const std::size_t rows_ahead = kTileRows + kLinesAhead / lines;
  std::size_t fetched = picks == nullptr ? count : 0;
  const auto row = [&](std::size_t i) { return rows.row(picks == nullptr ? i : picks[i]); };
  std::size_t i = 0;
  if (picks != nullptr && lines == 1 && queries.size() == 1) {
    // With one line to a row, the general loop's own steps would take as long as the distances.
    const float* const query = queries[0];
    for (; i + rows_ahead + kTileRows <= count; i += kTileRows) {
      const float* tile[kTileRows];
      HWY_UNROLL(4)
      for (std::size_t r = 0; r < kTileRows; ++r) {
        hwy::Prefetch(rows.row(picks[i + rows_ahead + r]));
        tile[r] = rows.row(picks[i + r]);
      }
      Tile<kL2, 1, kTileRows>(&query, tile, rows.dimension, offset, out + i, count);
    }
    fetched = i;
  }
  while (i < count) {
    for (const std::size_t end = std::min(count, i + rows_ahead); fetched < end; ++fetched) {
      const float* ahead = rows.row(picks[fetched]);
      for (std::size_t line = 0; line < lines; ++line) hwy::Prefetch(ahead + line * kLineFloats);
    }
    if (i + kTileRows <= count) {
      const float* const tile[kTileRows] = {row(i), row(i + 1), row(i + 2), row(i + 3)};
      Strip<kL2, kTileRows>(queries, tile, rows.dimension, offset, out + i, count);
      i += kTileRows;
    } else {
      const float* const last = row(i);
      Strip<kL2, 1>(queries, &last, rows.dimension, offset, out + i, count);
      ++i;
    }
  }
}

}  // namespace

void DistancesImpl(Metric metric, std::span<const float* const> queries, VectorRows rows,
                   const std::uint32_t* picks, std::size_t count, float* out) {
  if (metric == Metric::kL2) {
    Measure<true>(queries, rows, picks, count, 0, out);
  } else {
    Measure<false>(queries, rows, picks, count, metric == Metric::kCosine ? 1 : 0, out);
  }
}

bool AllFiniteImpl(const float* values, std::size_t count) {
  const Floats d;
  auto finite = hn::FirstN(d, hn::Lanes(d));
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    finite = hn::And(finite, hn::IsFinite(hn::LoadU(d, values + i)));
  }
  return hn::AllTrue(d, hn::And(finite, hn::IsFinite(hn::LoadN(d, values + i, count - i))));
}

}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {
namespace {

HWY_EXPORT(DistancesImpl);
HWY_EXPORT(AllFiniteImpl);

// For the rare pair whose sum overflows a float.
float WideDistance(Metric metric, const float* a, const float* b, std::size_t dimension) {
  double sum = metric == Metric::kCosine ? 1 : 0;
  for (std::size_t i = 0; i < dimension; ++i) {
    const double difference = double{a[i]} - b[i];
    sum += metric == Metric::kL2 ? difference * difference : -double{a[i]} * b[i];
  }
  return std::isfinite(sum) ? static_cast<float>(std::clamp<double>(sum, -FLT_MAX, FLT_MAX)) : NAN;
}

bool Measure(Metric metric, std::span<const float* const> queries, VectorRows rows,
             const std::uint32_t* picks, std::size_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(DistancesImpl)(metric, queries, rows, picks, count, out);
  const std::span<float> results(out, queries.size() * count);
  if (AllFinite(results)) return true;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (std::isfinite(results[i])) continue;
    const float* row = rows.row(picks == nullptr ? i % count : picks[i % count]);
    results[i] = WideDistance(metric, queries[i / count], row, rows.dimension);
  }
  return AllFinite(results);
}

}  // namespace

bool Distances(Metric metric, std::span<const float* const> queries, VectorRows rows, float* out) {
  return Measure(metric, queries, rows, nullptr, rows.count, out);
}

bool Distances(Metric metric, std::span<const float* const> queries, VectorRows rows,
               std::span<const std::uint32_t> picks, float* out) {
  return Measure(metric, queries, rows, picks.data(), picks.size(), out);
}

float Norm(std::span<const float> vector) {
  const float* const values = vector.data();
  float negated = 0;
  Distances(Metric::kInnerProduct, {&values, 1}, {values, vector.size(), 1}, &negated);
  return std::sqrt(-negated);
}

void Normalize(std::span<float> vector) {
  if (const float norm = Norm(vector); norm > 1e-15F && norm < 1e15F) {
    const float factor = 1 / norm;
    for (float& value : vector) value *= factor;
    return;
  }
  // The squares left a float's range.
  double squares = 0;
  for (const double value : vector) squares += value * value;
  if (squares == 0) return;
  const double norm = std::sqrt(squares);
  for (float& value : vector) value = static_cast<float>(value / norm);
}

bool AllFinite(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(AllFiniteImpl)(values.data(), values.size());
}

}  // namespace lakesift
#endif
