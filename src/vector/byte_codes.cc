#include "vector/byte_codes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/simd_targets.h"
#include "vector/selection.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/byte_codes.cc"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h, which compiles this file once for each CPU target.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, ByteCodes::kGroupRows>;
using Sums = hn::Rebind<std::int32_t, Floats>;

constexpr std::size_t kGroupRows = ByteCodes::kGroupRows;
constexpr std::size_t kLineBytes = 4 * kGroupRows;
constexpr std::size_t kTermBytes = 2 * kLineBytes;
// Within these, no square or product of two values leaves a float's range.
constexpr float kSmallest = 1e-15F;
constexpr float kLargestSquare = 1e30F;

std::size_t QuadsOf(std::size_t dimension) { return (dimension + 3) / 4; }
std::size_t GroupBytes(std::size_t dimension) {
  return kTermBytes + QuadsOf(dimension) * kLineBytes;
}

// More than the relative error that float arithmetic puts on a distance, here and in Distances.
float ArithmeticSlack(std::size_t dimension) {
  return static_cast<float>(dimension + 16) * 0x1p-22F;
}

// Of v = vector - centring * mean.
struct Quantized {
  float scale;
  float square;
  float dot_mean;
  float code_norm;
  float rounding_norm;
  std::int32_t code_sum;
};

// Writes whole vectors of codes, with zeros past the dimension.
HWY_INLINE Quantized Quantize(const float* vector, const float* mean, float centring,
                              std::size_t dimension, std::int8_t* codes) {
  const Floats d;
  const hn::Rebind<std::int8_t, Floats> d8;
  const auto for_each_offset = [&](const auto& visit) HWY_ATTR {
    const auto step = [&](std::size_t i, auto value, auto centre) HWY_ATTR {
      visit(i, hn::NegMulAdd(hn::Set(d, centring), centre, value), centre);
    };
    std::size_t i = 0;
    for (; i + hn::Lanes(d) <= dimension; i += hn::Lanes(d))
      step(i, hn::LoadU(d, vector + i), hn::LoadU(d, mean + i));
    if (i < dimension)
      step(i, hn::LoadN(d, vector + i, dimension - i), hn::LoadN(d, mean + i, dimension - i));
  };

  auto largest = hn::Set(d, kSmallest);
  auto square = hn::Zero(d);
  auto dot_mean = hn::Zero(d);
  for_each_offset([&](std::size_t, auto v, auto centre) HWY_ATTR {
    largest = hn::Max(largest, hn::Abs(v));
    square = hn::MulAdd(v, v, square);
    dot_mean = hn::MulAdd(v, centre, dot_mean);
  });
  const float scale = hn::ReduceMax(d, largest) / 127;
  const auto inverse = hn::Set(d, 1 / scale);

  auto code_square = hn::Zero(d);
  auto rounding_square = hn::Zero(d);
  auto code_sum = hn::Zero(Sums());
  for_each_offset([&](std::size_t i, auto v, auto) HWY_ATTR {
    const auto scaled = hn::Mul(v, inverse);
    const auto code = hn::NearestInt(scaled);
    const auto rounded = hn::ConvertTo(d, code);
    code_square = hn::MulAdd(rounded, rounded, code_square);
    rounding_square =
        hn::MulAdd(hn::Sub(scaled, rounded), hn::Sub(scaled, rounded), rounding_square);
    code_sum = hn::Add(code_sum, code);
    hn::StoreU(hn::DemoteTo(d8, code), d8, codes + i);
  });
  return {scale,
          hn::ReduceSum(d, square),
          hn::ReduceSum(d, dot_mean),
          std::sqrt(hn::ReduceSum(d, code_square)),
          std::sqrt(hn::ReduceSum(d, rounding_square)),
          hn::ReduceSum(Sums(), code_sum)};
}

// bound = base + the row's term - the row's scale * (per_dot * w.u + margin)
struct QueryTerms {
  float base = -kNoLimit;
  float per_dot = 0;
  float margin = 0;
  std::int32_t first_sum = 0;  // Cancels the 128 added to each code.
};

QueryTerms PrepareQuery(const ByteCodes& block, const float* query, std::int8_t* codes) {
  // An inner product's query has a scale of its own, so the mean tells nothing about it.
  const bool centred = block.metric != Metric::kInnerProduct;
  const Quantized v = Quantize(query, block.mean.data(), centred ? 1 : 0, block.dimension, codes);
  if (!(v.square < kLargestSquare)) return {};  // Bounds that rule out nothing.

  const float slack = ArithmeticSlack(block.dimension);
  const float v_norm = v.code_norm + v.rounding_norm;
  const float row_norm = block.mean_norm + block.residual_norm;
  float base = v.square * (1 - slack);
  if (block.metric == Metric::kInnerProduct) {
    base = -v.dot_mean - slack * v.scale * v_norm * row_norm;
  } else if (block.metric == Metric::kCosine) {
    base = 1 - v.dot_mean - block.mean_norm * block.mean_norm -
           slack * (1 + (v.scale * v_norm + 2 * block.mean_norm) * row_norm);
  }
  const float per_dot = (block.metric == Metric::kL2 ? 2.0F : 1.0F) * v.scale;
  const float error = v_norm * block.rounding_norm + v.rounding_norm * block.code_norm;
  return {base - kSmallest * kSmallest, per_dot, per_dot * error * (1 + slack), -128 * v.code_sum};
}

// Without an instruction for products of bytes, a query's codes are widened once beforehand: each
// four to a pair of words for the even ones, and a pair for the odd.
constexpr bool kWidensQueries = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL;
constexpr std::size_t kQuadBytes = kWidensQueries ? 8 : 4;

void WidenInPlace(std::int8_t* codes, std::size_t quads) {
  for (std::size_t quad = quads; quad-- > 0;) {
    const std::int8_t* from = codes + 4 * quad;
    const std::array<std::int16_t, 4> words = {from[0], from[2], from[1], from[3]};
    std::memcpy(codes + sizeof(words) * quad, words.data(), sizeof(words));
  }
}

HWY_INLINE hn::Vec<Sums> AddQuad(hn::Vec<hn::Repartition<std::uint8_t, Sums>> codes,
                                 const std::int8_t* query, hn::Vec<Sums> sum) {
  const Sums ds;
  const auto broadcast = [&](std::size_t at) HWY_ATTR {
    std::int32_t four = 0;
    std::memcpy(&four, query + at, 4);
    return hn::Set(ds, four);
  };
  if constexpr (kWidensQueries) {
    const hn::Repartition<std::int16_t, Sums> dw;
    const hn::RebindToUnsigned<decltype(dw)> du;
    const auto even = hn::And(hn::BitCast(dw, codes), hn::Set(dw, 0xFF));
    const auto odd = hn::BitCast(dw, hn::ShiftRight<8>(hn::BitCast(du, codes)));
    return hn::Add(sum, hn::Add(hn::WidenMulPairwiseAdd(ds, even, hn::BitCast(dw, broadcast(0))),
                                hn::WidenMulPairwiseAdd(ds, odd, hn::BitCast(dw, broadcast(4)))));
  } else {
    return hn::SumOfMulQuadAccumulate(
        ds, codes, hn::BitCast(hn::Repartition<std::int8_t, Sums>(), broadcast(0)), sum);
  }
}

// The dot products of some of a group's rows with each query. Several sums for a query, when there
// are few queries, hide the multiplier's latency.
template <std::size_t kQueries>
HWY_INLINE void DotRows(const std::uint8_t* rows, std::size_t quads, const std::int8_t* queries,
                        std::size_t query_stride, const QueryTerms* terms, hn::Vec<Sums>* dots) {
  const Sums ds;
  constexpr std::size_t kWays = kQueries >= 8 ? 1 : kQueries >= 4 ? 2 : 4;
  hn::Vec<Sums> sums[kQueries * kWays];
  HWY_UNROLL(8)
  for (std::size_t i = 0; i < kQueries * kWays; ++i)
    sums[i] = hn::Set(ds, i < kQueries ? terms[i].first_sum : 0);
  const auto add_quad = [&](std::size_t quad, std::size_t way) HWY_ATTR {
    // The prefetch distance.
    constexpr std::size_t kBytesAhead = 2048;
    hwy::Prefetch(rows + quad * kLineBytes + kBytesAhead);
    const auto codes = hn::Load(hn::Repartition<std::uint8_t, Sums>(), rows + quad * kLineBytes);
    HWY_UNROLL(8)
    for (std::size_t q = 0; q < kQueries; ++q) {
      sums[way * kQueries + q] =
          AddQuad(codes, queries + q * query_stride + kQuadBytes * quad, sums[way * kQueries + q]);
    }
  };
  std::size_t quad = 0;
  for (; quad + kWays <= quads; quad += kWays) {
    HWY_UNROLL(4)
    for (std::size_t way = 0; way < kWays; ++way) add_quad(quad + way, way);
  }
  for (; quad < quads; ++quad) add_quad(quad, 0);
  HWY_UNROLL(8)
  for (std::size_t i = 0; i < kQueries * kWays; ++i) {
    dots[i % kQueries] = i < kQueries ? sums[i] : hn::Add(dots[i % kQueries], sums[i]);
  }
}

template <std::size_t kQueries>
void BoundRows(const ByteCodes& block, const std::int8_t* queries, std::size_t query_stride,
               const QueryTerms* terms, const std::uint64_t* mask, float* HWY_RESTRICT out,
               float* least) {
  const Floats d;
  const std::size_t count = block.count;
  const std::size_t stride = block.padded_count();
  const std::size_t quads = QuadsOf(block.dimension);
  const std::size_t group_bytes = GroupBytes(block.dimension);
  const std::uint8_t* const groups = block.groups.data();
  const auto excluded = hn::Set(d, kExcluded);
  hn::Vec<Floats> minima[kQueries];
  for (auto& minimum : minima) minimum = excluded;

  for (std::size_t row = 0; row < stride; row += hn::Lanes(d)) {
    std::uint64_t bits =
        row < count ? (std::uint64_t{1} << std::min(hn::Lanes(d), count - row)) - 1 : 0;
    if (mask != nullptr) bits &= mask[row / 64] >> (row % 64);
    if (bits == 0) {
      for (std::size_t q = 0; q < kQueries; ++q) hn::StoreU(excluded, d, out + q * stride + row);
      continue;
    }
    const std::uint8_t* lanes = groups + row / kGroupRows * group_bytes + row % kGroupRows * 4;
    hn::Vec<Sums> dots[kQueries];
    DotRows<kQueries>(lanes + kTermBytes, quads, queries, query_stride, terms, dots);
    const auto allowed = hn::LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&bits));
    const auto own_terms =
        hn::IfThenElse(allowed, hn::Load(d, reinterpret_cast<const float*>(lanes)), excluded);
    const auto scales = hn::Load(d, reinterpret_cast<const float*>(lanes + kLineBytes));
    HWY_UNROLL(8)
    for (std::size_t q = 0; q < kQueries; ++q) {
      const auto product = hn::MulAdd(hn::ConvertTo(d, dots[q]), hn::Set(d, terms[q].per_dot),
                                      hn::Set(d, terms[q].margin));
      const auto bounds =
          hn::NegMulAdd(scales, product, hn::Add(own_terms, hn::Set(d, terms[q].base)));
      hn::StoreU(bounds, d, out + q * stride + row);
      minima[q] = hn::Min(minima[q], bounds);
    }
  }
  for (std::size_t q = 0; q < kQueries; ++q) least[q] = hn::ReduceMin(d, minima[q]);
}

std::size_t CodeStride(std::size_t dimension) { return hwy::RoundUpTo(dimension, kLineBytes); }

}  // namespace

void LowerBoundsImpl(const ByteCodes& block, std::span<const float* const> queries,
                     const std::uint64_t* mask, float* out, float* least) {
  thread_local std::vector<std::int8_t> storage;
  const std::size_t stride = CodeStride(block.dimension) * kQuadBytes / 4;
  if (storage.size() < ByteCodes::kMaxQueries * stride)
    storage.resize(ByteCodes::kMaxQueries * stride);
  std::int8_t* const codes = storage.data();
  QueryTerms terms[ByteCodes::kMaxQueries];
  for (std::size_t q = 0; q < queries.size(); ++q) {
    terms[q] = PrepareQuery(block, queries[q], codes + q * stride);
    if (kWidensQueries) WidenInPlace(codes + q * stride, QuadsOf(block.dimension));
  }

  for (std::size_t q = 0; q < queries.size();) {
    const std::size_t width = std::bit_floor(queries.size() - q);
    const auto kernel = width == 8   ? BoundRows<8>
                        : width == 4 ? BoundRows<4>
                        : width == 2 ? BoundRows<2>
                                     : BoundRows<1>;
    kernel(block, codes + q * stride, stride, terms + q, mask, out + q * block.padded_count(),
           least + q);
    q += width;
  }
}

void EncodeImpl(VectorRows rows, ByteCodes& block) {
  const std::size_t dimension = rows.dimension;
  // Any centre gives true bounds, so a sample's mean serves.
  constexpr std::size_t kMeanRows = 128;
  const std::size_t sampled = std::min(rows.count, kMeanRows);
  block.mean = Buffer<float>(dimension);
  float* HWY_RESTRICT mean = block.mean.data();
  std::fill_n(mean, dimension, 0.0F);
  for (std::size_t i = 0; i < sampled; ++i) {
    const float* HWY_RESTRICT row = rows.row(i * rows.count / sampled);
    for (std::size_t j = 0; j < dimension; ++j) mean[j] += row[j];
  }
  for (std::size_t j = 0; j < dimension; ++j) mean[j] /= static_cast<float>(sampled);
  block.mean_norm = std::max(Norm(block.mean), kSmallest);
  if (!AllFinite(block.mean) || block.mean_norm * block.mean_norm >= kLargestSquare) return;

  const std::size_t group_bytes = GroupBytes(dimension);
  Buffer<std::uint8_t> groups(block.padded_count() / kGroupRows * group_bytes);
  std::fill(groups.end() - group_bytes, groups.end(), 0);
  std::vector<std::int8_t> codes(CodeStride(dimension));
  for (std::size_t i = 0; i < rows.count; ++i) {
    const Quantized r = Quantize(rows.row(i), mean, 1, dimension, codes.data());
    if (!(r.square < kLargestSquare)) return;
    block.residual_norm = std::max(block.residual_norm, r.scale * (r.code_norm + r.rounding_norm));
    block.code_norm = std::max(block.code_norm, r.code_norm);
    block.rounding_norm = std::max(block.rounding_norm, r.rounding_norm);
    float own_term = block.metric == Metric::kCosine ? -r.dot_mean : 0;
    if (block.metric == Metric::kL2) own_term = r.square * (1 - ArithmeticSlack(dimension));

    std::uint8_t* lane = groups.data() + i / kGroupRows * group_bytes + i % kGroupRows * 4;
    std::memcpy(lane, &own_term, 4);
    std::memcpy(lane + kLineBytes, &r.scale, 4);
    const std::int8_t* HWY_RESTRICT from = codes.data();
    for (std::size_t quad = 0; quad < QuadsOf(dimension); ++quad) {
      std::uint32_t four = 0;
      std::memcpy(&four, from + 4 * quad, 4);
      four ^= 0x80808080;
      std::memcpy(lane + kTermBytes + quad * kLineBytes, &four, 4);
    }
  }
  block.groups = std::move(groups);
  block.usable = true;
}

}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(EncodeImpl);
HWY_EXPORT(LowerBoundsImpl);

ByteCodes ByteCodes::Encode(Metric metric, VectorRows rows) {
  ByteCodes block{.metric = metric, .dimension = rows.dimension, .count = rows.count};
  if (rows.count > 0) HWY_DYNAMIC_DISPATCH(EncodeImpl)(rows, block);
  return block;
}

void ByteCodes::LowerBounds(std::span<const float* const> queries, const std::uint64_t* mask,
                            float* out, float* least) const {
  HWY_DYNAMIC_DISPATCH(LowerBoundsImpl)(*this, queries, mask, out, least);
}

}  // namespace lakesift
#endif
