#include "vector/sq_kernels.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/sq_kernels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h, which compiles this file once for each CPU target.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kMaxFloatLanes>;

LevelQuery WeighSqQueryImpl(Metric metric, const SqGrid& grid, const float* query,
                            float* HWY_RESTRICT weights) {
  const Floats d;
  const bool l2 = metric == Metric::kL2;
  auto products = hn::Zero(d);
  auto weight_sums = hn::Zero(d);
  for (std::size_t j = 0; j < grid.padded_dimension; j += hn::Lanes(d)) {
    const auto middle = hn::LoadU(d, grid.middle + j);
    const auto value = l2 ? hn::Sub(hn::LoadU(d, query + j), middle) : hn::LoadU(d, query + j);
    const auto weight = hn::Mul(value, hn::LoadU(d, grid.step + j));
    hn::StoreU(weight, d, weights + j);
    weight_sums = hn::Add(weight_sums, weight);
    products = hn::MulAdd(value, l2 ? value : middle, products);
  }
  const float product = hn::ReduceSum(d, products);
  const float shift = -SqGrid::kMiddleLevel * hn::ReduceSum(d, weight_sums);
  return {.weights = weights, .inner = l2 ? shift : shift + product, .outer = l2 ? product : 0};
}

void WidenSqBoundsImpl(const float* vector, const float* centroid, std::size_t dimension,
                       float* low, float* high) {
  const Floats d;
  for (std::size_t j = 0; j < dimension; j += hn::Lanes(d)) {
    const std::size_t n = dimension - j;
    const auto residual = hn::Sub(hn::LoadN(d, vector + j, n), hn::LoadN(d, centroid + j, n));
    hn::StoreN(hn::Min(hn::LoadN(d, low + j, n), residual), d, low + j, n);
    hn::StoreN(hn::Max(hn::LoadN(d, high + j, n), residual), d, high + j, n);
  }
}

void QuantizeSqImpl(const float* vector, const float* centroid, const float* low,
                    const float* inverse_step, std::size_t dimension, std::uint8_t* levels) {
  const Floats d;
  const hn::Rebind<std::uint8_t, Floats> d8;
  for (std::size_t j = 0; j < dimension; j += hn::Lanes(d)) {
    const std::size_t n = dimension - j;
    const auto residual = hn::Sub(hn::LoadN(d, vector + j, n), hn::LoadN(d, centroid + j, n));
    const auto level =
        hn::Mul(hn::Sub(residual, hn::LoadN(d, low + j, n)), hn::LoadN(d, inverse_step + j, n));
    hn::StoreN(hn::DemoteTo(d8, hn::NearestInt(level)), d8, levels + j, n);
  }
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(WeighSqQueryImpl);
HWY_EXPORT(WidenSqBoundsImpl);
HWY_EXPORT(QuantizeSqImpl);

LevelQuery WeighSqQuery(Metric metric, const SqGrid& grid, const float* query, float* weights) {
  return HWY_DYNAMIC_DISPATCH(WeighSqQueryImpl)(metric, grid, query, weights);
}

void WidenSqBounds(const float* vector, const float* centroid, std::size_t dimension, float* low,
                   float* high) {
  HWY_DYNAMIC_DISPATCH(WidenSqBoundsImpl)(vector, centroid, dimension, low, high);
}

void QuantizeSq(const float* vector, const float* centroid, const float* low,
                const float* inverse_step, std::size_t dimension, std::uint8_t* levels) {
  HWY_DYNAMIC_DISPATCH(QuantizeSqImpl)(vector, centroid, low, inverse_step, dimension, levels);
}

}  // namespace lakesift
#endif
