#include "vector/rq_kernels.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/rq_kernels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h, which compiles this file once for each CPU target.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;

void HadamardImpl(float* values, std::size_t size) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  constexpr std::size_t kLanes = hn::MaxLanes(d);
  constexpr std::size_t kVectors = kHadamardSize / kLanes;
  const auto lane = hn::Iota(di, 0);
  for (float* run = values; run != values + size; run += kHadamardSize) {
    hn::Vec<Floats> v[kVectors];
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < kVectors; ++i) v[i] = hn::LoadU(d, run + i * kLanes);
    HWY_UNROLL(16)
    for (std::size_t gap = 1; gap < kLanes; gap *= 2) {
      const auto bit = hn::Set(di, static_cast<std::int32_t>(gap));
      const auto partners = hn::IndicesFromVec(d, hn::Xor(lane, bit));
      const auto signs =
          hn::IfThenElse(hn::RebindMask(d, hn::TestBit(lane, bit)), hn::Set(d, -1), hn::Set(d, 1));
      HWY_UNROLL(16)
      for (auto& part : v) part = hn::MulAdd(part, signs, hn::TableLookupLanes(part, partners));
    }
    HWY_UNROLL(16)
    for (std::size_t gap = 1; gap < kVectors; gap *= 2) {
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < kVectors; ++i) {
        if ((i & gap) != 0) continue;
        const auto difference = hn::Sub(v[i], v[i | gap]);
        v[i] = hn::Add(v[i], v[i | gap]);
        v[i | gap] = difference;
      }
    }
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < kVectors; ++i) hn::StoreU(v[i], d, run + i * kLanes);
  }
}

void MultiplyEachImpl(float* values, const float* factors, std::size_t size) {
  const Floats d;
  for (std::size_t j = 0; j < size; j += hn::Lanes(d)) {
    hn::StoreU(hn::Mul(hn::LoadU(d, values + j), hn::LoadU(d, factors + j)), d, values + j);
  }
}

ResidualSums SumResidualImpl(const float* residual, const float* centroid, std::size_t size) {
  const Floats d;
  auto squares = hn::Zero(d);
  auto centroid_dot = hn::Zero(d);
  auto largest = hn::Zero(d);
  for (std::size_t j = 0; j < size; j += hn::Lanes(d)) {
    const auto value = hn::LoadU(d, residual + j);
    squares = hn::MulAdd(value, value, squares);
    centroid_dot = hn::MulAdd(value, hn::LoadU(d, centroid + j), centroid_dot);
    largest = hn::Max(largest, hn::Abs(value));
  }
  return {hn::ReduceSum(d, squares), hn::ReduceSum(d, centroid_dot), hn::ReduceMax(d, largest)};
}

CodeSums QuantizeRqImpl(const float* residual, const float* centroid, std::size_t size,
                        std::size_t bits, float inverse_step, std::uint8_t* levels) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const hn::Rebind<std::uint8_t, Floats> d8;
  const auto half = hn::Set(d, 0.5F);
  const auto middle = hn::Set(d, static_cast<float>((1 << bits) - 1) / 2);
  auto residual_dot = hn::Zero(d);
  auto centroid_dot = hn::Zero(d);
  auto squares = hn::Zero(d);
  for (std::size_t j = 0; j < size; j += hn::Lanes(d)) {
    const auto value = hn::LoadU(d, residual + j);
    const auto steps = hn::Min(hn::Mul(hn::Abs(value), hn::Set(d, inverse_step)), middle);
    const auto magnitude = hn::Add(hn::Trunc(steps), half);
    const auto code = hn::IfThenElse(hn::Lt(value, hn::Zero(d)), hn::Neg(magnitude), magnitude);
    residual_dot = hn::MulAdd(code, value, residual_dot);
    centroid_dot = hn::MulAdd(code, hn::LoadU(d, centroid + j), centroid_dot);
    squares = hn::MulAdd(code, code, squares);
    hn::StoreU(hn::DemoteTo(d8, hn::ConvertTo(di, hn::Add(code, middle))), d8, levels + j);
  }
  return {hn::ReduceSum(d, residual_dot), hn::ReduceSum(d, centroid_dot),
          hn::ReduceSum(d, squares)};
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(HadamardImpl);
HWY_EXPORT(MultiplyEachImpl);
HWY_EXPORT(SumResidualImpl);
HWY_EXPORT(QuantizeRqImpl);

void Hadamard(float* values, std::size_t size) { HWY_DYNAMIC_DISPATCH(HadamardImpl)(values, size); }

void MultiplyEach(float* values, const float* factors, std::size_t size) {
  HWY_DYNAMIC_DISPATCH(MultiplyEachImpl)(values, factors, size);
}

ResidualSums SumResidual(const float* residual, const float* centroid, std::size_t size) {
  return HWY_DYNAMIC_DISPATCH(SumResidualImpl)(residual, centroid, size);
}

CodeSums QuantizeRq(const float* residual, const float* centroid, std::size_t size,
                    std::size_t bits, float inverse_step, std::uint8_t* levels) {
  return HWY_DYNAMIC_DISPATCH(QuantizeRqImpl)(residual, centroid, size, bits, inverse_step, levels);
}

}  // namespace lakesift
#endif
