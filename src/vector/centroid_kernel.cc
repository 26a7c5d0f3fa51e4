#include "vector/centroid_kernel.h"

#include <limits>

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/centroid_kernel.cc"
#include "hwy/foreach_target.h"
// This must follow foreach_target.h, which compiles the file once for each CPU target.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Indexes = hn::RebindToUnsigned<Floats>;

constexpr std::size_t kLanes = hn::MaxLanes(Floats());
// A tile's sums take three quarters of the registers.
constexpr std::size_t kColumns = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr std::size_t kWidth = kColumns * kLanes;

// Scores a tile of rows against one panel. Each row keeps a best score and its centroid per lane.
HWY_INLINE void ScoreTile(const float* panel, std::uint32_t first_centroid, const float* rows,
                          std::size_t dimension, float* best, std::uint32_t* best_centroids) {
  const Floats d;
  const Indexes di;
  hn::Vec<Floats> sums[kCentroidTileRows][kColumns];
#pragma GCC unroll 8
  for (auto& row_sums : sums) {
#pragma GCC unroll 4
    for (std::size_t c = 0; c < kColumns; ++c) row_sums[c] = hn::Load(d, panel + c * kLanes);
  }
  for (std::size_t j = 0; j < dimension; ++j) {
    panel += kWidth;
    hn::Vec<Floats> weights[kColumns];
#pragma GCC unroll 4
    for (std::size_t c = 0; c < kColumns; ++c) weights[c] = hn::Load(d, panel + c * kLanes);
#pragma GCC unroll 8
    for (std::size_t r = 0; r < kCentroidTileRows; ++r) {
      const auto component = hn::Set(d, rows[r * dimension + j]);
#pragma GCC unroll 4
      for (std::size_t c = 0; c < kColumns; ++c) {
        sums[r][c] = hn::MulAdd(component, weights[c], sums[r][c]);
      }
    }
  }
#pragma GCC unroll 8
  for (std::size_t r = 0; r < kCentroidTileRows; ++r) {
    auto least = hn::Load(d, best + r * kLanes);
    auto centroids = hn::Load(di, best_centroids + r * kLanes);
#pragma GCC unroll 4
    for (std::size_t c = 0; c < kColumns; ++c) {
      const auto better = hn::Lt(sums[r][c], least);
      least = hn::IfThenElse(better, sums[r][c], least);
      centroids = hn::IfThenElse(hn::RebindMask(di, better),
                                 hn::Iota(di, first_centroid + c * kLanes), centroids);
    }
    hn::Store(least, d, best + r * kLanes);
    hn::Store(centroids, di, best_centroids + r * kLanes);
  }
}

std::size_t PanelWidthImpl() { return kWidth; }

void LeastScoresImpl(const float* panels, std::size_t panel_count, const float* rows,
                     std::size_t row_count, std::size_t dimension, std::uint32_t* lists) {
  const Floats d;
  const Indexes di;
  HWY_ALIGN float best[kCentroidBlockRows * kLanes];
  HWY_ALIGN std::uint32_t best_centroids[kCentroidBlockRows * kLanes];
  for (std::size_t r = 0; r < row_count; ++r) {
    hn::Store(hn::Set(d, std::numeric_limits<float>::infinity()), d, best + r * kLanes);
    hn::Store(hn::Zero(di), di, best_centroids + r * kLanes);
  }
  for (std::size_t p = 0; p < panel_count; ++p) {
    for (std::size_t r = 0; r < row_count; r += kCentroidTileRows) {
      ScoreTile(panels + p * (dimension + 1) * kWidth, static_cast<std::uint32_t>(p * kWidth),
                rows + r * dimension, dimension, best + r * kLanes, best_centroids + r * kLanes);
    }
  }
  for (std::size_t r = 0; r < row_count; ++r) {
    const auto scores = hn::Load(d, best + r * kLanes);
    const auto is_least = hn::RebindMask(di, hn::Eq(scores, hn::MinOfLanes(d, scores)));
    lists[r] = hn::ReduceMin(di, hn::IfThenElse(is_least, hn::Load(di, best_centroids + r * kLanes),
                                                hn::Set(di, UINT32_MAX)));
  }
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(PanelWidthImpl);
HWY_EXPORT(LeastScoresImpl);

std::size_t CentroidPanelWidth() { return HWY_DYNAMIC_DISPATCH(PanelWidthImpl)(); }

void LeastScores(const float* panels, std::size_t panel_count, const float* rows,
                 std::size_t row_count, std::size_t dimension, std::uint32_t* lists) {
  HWY_DYNAMIC_DISPATCH(LeastScoresImpl)(panels, panel_count, rows, row_count, dimension, lists);
}

}  // namespace lakesift
#endif
