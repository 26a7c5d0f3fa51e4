#include "vector/compressed_levels.h"

#include <array>

#include "base/simd_targets.h"
#include "vector/compressed_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/compressed_levels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h, which compiles this file once for each CPU target.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kMaxFloatLanes>;
using FourFloats = hn::Full128<float>;

// The rows scored together, which share the loads of the weights and one reduction.
constexpr std::size_t kGroup = 4;

template <typename D>
HWY_INLINE hn::Vec<FourFloats> SumBlocks(D /*d*/, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) == kGroup) {
    return v;
  } else {
    const hn::Half<D> half;
    return SumBlocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

// Each vector's lanes are summed in the same order, so a row's place in its group is immaterial.
HWY_INLINE hn::Vec<FourFloats> SumEach(const hn::Vec<Floats> (&sums)[kGroup]) {
  const Floats d;
  const auto ac =
      hn::Add(hn::InterleaveLower(d, sums[0], sums[2]), hn::InterleaveUpper(d, sums[0], sums[2]));
  const auto bd =
      hn::Add(hn::InterleaveLower(d, sums[1], sums[3]), hn::InterleaveUpper(d, sums[1], sums[3]));
  return SumBlocks(d, hn::Add(hn::InterleaveLower(d, ac, bd), hn::InterleaveUpper(d, ac, bd)));
}

// Bytes past a row's end meet weights of zero.
template <std::size_t kWidth>
HWY_INLINE hn::Vec<FourFloats> WeighGroup(const std::uint8_t* list, std::size_t row_bytes,
                                          const std::uint32_t* rows, const float* weights) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const hn::Rebind<std::uint8_t, Floats> d8;
  const std::size_t field_stride = PadToLanes(row_bytes);
  hn::Vec<Floats> sums[kGroup] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  for (std::size_t j = 0; j < row_bytes; j += hn::Lanes(d)) {
    HWY_UNROLL(16)
    for (std::size_t r = 0; r < kGroup; ++r) {
      const auto bytes = hn::PromoteTo(di, hn::LoadU(d8, list + rows[r] * row_bytes + j));
      HWY_UNROLL(16)
      for (std::size_t field = 0; field < 8 / kWidth; ++field) {
        const auto bits = hn::Set(di, ((1 << kWidth) - 1) << (field * kWidth));
        const auto levels = hn::ConvertTo(d, kWidth == 8 ? bytes : hn::And(bytes, bits));
        sums[r] = hn::MulAdd(levels, hn::LoadU(d, weights + field * field_stride + j), sums[r]);
      }
    }
  }
  return SumEach(sums);
}

template <std::size_t kWidth>
void Scan(const LevelLayout& layout, const LevelQuery& query, const std::uint8_t* list,
          std::size_t count, const std::uint64_t* mask, float* HWY_RESTRICT out) {
  const FourFloats d;
  const hn::Half<FourFloats> d2;
  const RowFactors* factors = layout.factors(list, count);
  RowPicker picker(mask, count, list, layout.row_bytes);
  while (const std::size_t size = picker.Next()) {
    for (std::size_t i = 0; i < size; i += kGroup) {
      const std::uint32_t* rows = picker.rows() + i;
      const auto low = hn::Combine(d, hn::LoadU(d2, &factors[rows[1]].add),
                                   hn::LoadU(d2, &factors[rows[0]].add));
      const auto high = hn::Combine(d, hn::LoadU(d2, &factors[rows[3]].add),
                                    hn::LoadU(d2, &factors[rows[2]].add));
      const auto sums = WeighGroup<kWidth>(list, layout.row_bytes, rows, query.weights);
      const auto estimates =
          hn::MulAdd(hn::ConcatOdd(d, high, low), hn::Add(sums, hn::Set(d, query.inner)),
                     hn::Add(hn::ConcatEven(d, high, low), hn::Set(d, query.outer)));
      std::array<float, kGroup> lanes;
      hn::StoreU(hn::IfThenElse(hn::IsNaN(estimates), hn::Inf(d), estimates), d, lanes.data());
      HWY_UNROLL(16)
      for (std::size_t r = 0; r < kGroup; ++r) out[rows[r]] = lanes[r];
    }
  }
}

void ScanLevelsImpl(const LevelLayout& layout, const LevelQuery& query, const std::uint8_t* list,
                    std::size_t count, const std::uint64_t* mask, float* out) {
  switch (layout.width) {
    case 1:
      return Scan<1>(layout, query, list, count, mask, out);
    case 2:
      return Scan<2>(layout, query, list, count, mask, out);
    case 4:
      return Scan<4>(layout, query, list, count, mask, out);
    default:
      return Scan<8>(layout, query, list, count, mask, out);
  }
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(ScanLevelsImpl);

void ScanLevels(const LevelLayout& layout, const LevelQuery& query, const std::uint8_t* list,
                std::size_t count, const std::uint64_t* mask, float* out) {
  HWY_DYNAMIC_DISPATCH(ScanLevelsImpl)(layout, query, list, count, mask, out);
}

}  // namespace lakesift
#endif
