#include "companion/rough_nearest.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/simd_targets.h"
#include "vector/selection.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "companion/rough_nearest.cc"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h, which compiles this file once for each CPU target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Sums = hn::Rebind<std::int32_t, Floats>;
using Pairs = hn::Repartition<std::int16_t, Sums>;

constexpr std::size_t kTileRows = RoughRows::kTileRows;
constexpr std::size_t kGroupSize = RoughCentroids::kGroupSize;
// With these, the products of kQuadsAtOnce pairs add up within 16 bits.
constexpr int kRowLimit = 31;
constexpr int kCentroidLimit = 63;
constexpr std::size_t kQuadsAtOnce = 4;

struct Quantised {
  float scale;
  float square;
  std::int32_t sum;
};

// Writes `offset` + codes from -limit to limit.
Quantised Quantise(const float* vector, const float* centre, std::size_t width, int limit,
                   int offset, std::int8_t* codes) {
  const Floats d;
  const Sums di;
  const hn::Rebind<std::int8_t, Floats> d8;
  auto largest = hn::Set(d, 1e-18F);
  auto square = hn::Zero(d);
  for (std::size_t j = 0; j < width; j += hn::Lanes(d)) {
    const auto value = hn::Sub(hn::LoadU(d, vector + j), hn::LoadU(d, centre + j));
    largest = hn::Max(largest, hn::Abs(value));
    square = hn::MulAdd(value, value, square);
  }
  const float scale = hn::ReduceMax(d, largest) / static_cast<float>(limit);
  const auto inverse = hn::Set(d, 1 / scale);
  auto sum = hn::Zero(di);
  for (std::size_t j = 0; j < width; j += hn::Lanes(d)) {
    const auto value = hn::Sub(hn::LoadU(d, vector + j), hn::LoadU(d, centre + j));
    const auto code = hn::NearestInt(hn::Mul(value, inverse));
    sum = hn::Add(sum, code);
    hn::StoreU(hn::DemoteTo(d8, hn::Add(code, hn::Set(di, offset))), d8, codes + j);
  }
  return {scale, hn::ReduceSum(d, square), hn::ReduceSum(di, sum)};
}

void PackRows(VectorRows vectors, Members members, const float* centre, RoughRows& rows) {
  auto* codes = reinterpret_cast<std::int8_t*>(rows.codes.data());
  for (std::size_t i = 0; i < rows.scales.size(); ++i) {
    const float* vector = vectors.row(members[std::min(i, members.size() - 1)]);
    rows.scales[i] =
        Quantise(vector, centre, rows.width, kRowLimit, kRowLimit, codes + i * rows.width).scale;
  }
}

void PackCentroids(VectorRows vectors, Members members, const float* centre,
                   RoughCentroids& centroids) {
  const std::size_t width = vectors.dimension;
  std::vector<std::int8_t> codes(width);
  for (std::size_t i = 0; i < centroids.scales.size(); ++i) {
    Quantised packed{0, kExcluded, 0};
    if (i < members.size())
      packed = Quantise(vectors.row(members[i]), centre, width, kCentroidLimit, 0, codes.data());
    centroids.scales[i] = packed.scale;
    centroids.squares[i] = packed.square;
    centroids.offsets[i] = -kRowLimit * packed.sum;
    std::int8_t* out = &centroids.codes[i / kGroupSize * kGroupSize * width + i % kGroupSize * 4];
    for (std::size_t j = 0; j < width; j += 4) std::memcpy(out + j * kGroupSize, &codes[j], 4);
  }
}

// Adds the products of a tile of rows with two vectors of centroids to `sums`.
HWY_INLINE void DotTile(const std::uint8_t* rows, const std::int8_t* centroids, std::size_t width,
                        hn::Vec<Sums>* sums) {
  const Sums ds;
  const hn::Repartition<std::int8_t, Sums> d8;
  const auto for_each_product = [&](std::size_t j, const auto& add) HWY_ATTR {
    const auto first = hn::Load(d8, centroids + j * kGroupSize);
    const auto second = hn::Load(d8, centroids + j * kGroupSize + hn::Lanes(d8));
    HWY_UNROLL(4)
    for (std::size_t r = 0; r < kTileRows; ++r) {
      std::int32_t four = 0;
      std::memcpy(&four, rows + r * width + j, 4);
      const auto row = hn::BitCast(hn::Repartition<std::uint8_t, Sums>(), hn::Set(ds, four));
      add(2 * r, row, first);
      add(2 * r + 1, row, second);
    }
  };
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  for (std::size_t j = 0; j < width; j += 4) {
    for_each_product(j, [&](std::size_t i, auto row, auto centroid) HWY_ATTR {
      sums[i] = hn::SumOfMulQuadAccumulate(ds, row, centroid, sums[i]);
    });
  }
#else
  const Pairs dp;
  for (std::size_t first = 0; first < width; first += 4 * kQuadsAtOnce) {
    hn::Vec<Pairs> pairs[2 * kTileRows];
    for_each_product(first, [&](std::size_t i, auto row, auto centroid) HWY_ATTR {
      pairs[i] = hn::SatWidenMulPairwiseAdd(dp, row, centroid);
    });
    HWY_UNROLL(1)
    for (std::size_t quad = 1; quad < kQuadsAtOnce; ++quad) {
      for_each_product(first + 4 * quad, [&](std::size_t i, auto row, auto centroid) HWY_ATTR {
        pairs[i] = hn::Add(pairs[i], hn::SatWidenMulPairwiseAdd(dp, row, centroid));
      });
    }
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < 2 * kTileRows; ++i)
      sums[i] = hn::Add(sums[i], hn::WidenMulPairwiseAdd(ds, pairs[i], hn::Set(dp, 1)));
  }
#endif
}

void FindNearest(const RoughRows& rows, const RoughCentroids& centroids, std::uint32_t* out) {
  const Floats d;
  const Sums ds;
  constexpr std::size_t kLanes = hn::MaxLanes(d);
  // These rows stay in the core's cache while the centroids pass.
  constexpr std::size_t kBlockRows = 8 * kTileRows;
  const std::size_t width = rows.width;
  for (std::size_t block = 0; block < rows.count; block += kBlockRows) {
    const std::size_t block_rows = std::min(kBlockRows, rows.count - block);
    hn::Vec<Floats> least[kBlockRows];
    hn::Vec<Sums> nearest[kBlockRows];
    for (std::size_t r = 0; r < kBlockRows; ++r) {
      least[r] = hn::Set(d, kExcluded);
      nearest[r] = hn::Zero(ds);
    }
    for (std::size_t c = 0; c < centroids.count; c += 2 * kLanes) {
      const std::int8_t* codes =
          &centroids.codes[c / kGroupSize * kGroupSize * width + c % kGroupSize * 4];
      for (std::size_t tile = 0; tile < block_rows; tile += kTileRows) {
        hn::Vec<Sums> sums[2 * kTileRows];
        HWY_UNROLL(8)
        for (std::size_t i = 0; i < 2 * kTileRows; ++i)
          sums[i] = hn::Load(ds, &centroids.offsets[c + i % 2 * kLanes]);
        DotTile(&rows.codes[(block + tile) * width], codes, width, sums);
        HWY_UNROLL(8)
        for (std::size_t i = 0; i < 2 * kTileRows; ++i) {
          const std::size_t r = tile + i / 2;
          const std::size_t at = c + i % 2 * kLanes;
          const auto scale =
              hn::Mul(hn::Load(d, &centroids.scales[at]), hn::Set(d, -2 * rows.scales[block + r]));
          const auto distance =
              hn::MulAdd(hn::ConvertTo(d, sums[i]), scale, hn::Load(d, &centroids.squares[at]));
          nearest[r] = hn::IfThenElse(hn::RebindMask(ds, hn::Lt(distance, least[r])),
                                      hn::Set(ds, static_cast<std::int32_t>(at)), nearest[r]);
          least[r] = hn::Min(least[r], distance);
        }
      }
    }
    for (std::size_t r = 0; r < block_rows; ++r) {
      const auto is_least = hn::RebindMask(ds, hn::Eq(least[r], hn::MinOfLanes(d, least[r])));
      const auto last = hn::Set(ds, static_cast<std::int32_t>(centroids.count - 1));
      out[block + r] = static_cast<std::uint32_t>(hn::ReduceMin(
          ds, hn::IfThenElse(is_least, hn::Min(hn::Add(nearest[r], hn::Iota(ds, 0)), last), last)));
    }
  }
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(PackRows);
HWY_EXPORT(PackCentroids);
HWY_EXPORT(FindNearest);

RoughRows::RoughRows(VectorRows vectors, Members members, const float* centre)
    : count(members.size()),
      width(vectors.dimension),
      codes(hwy::RoundUpTo(count, kTileRows) * width),
      scales(hwy::RoundUpTo(count, kTileRows)) {
  HWY_DYNAMIC_DISPATCH(PackRows)(vectors, members, centre, *this);
}

RoughCentroids::RoughCentroids(VectorRows centroids, Members members, const float* centre)
    : count(members.size()),
      codes(hwy::RoundUpTo(count, kGroupSize) * centroids.dimension),
      scales(hwy::RoundUpTo(count, kGroupSize)),
      squares(scales.size()),
      offsets(scales.size()) {
  HWY_DYNAMIC_DISPATCH(PackCentroids)(centroids, members, centre, *this);
}

void FindRoughNearest(const RoughRows& rows, const RoughCentroids& centroids, std::uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(FindNearest)(rows, centroids, out);
}

}  // namespace lakesift
#endif
