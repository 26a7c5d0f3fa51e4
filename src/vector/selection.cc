#include "vector/selection.h"

#include <algorithm>
#include <vector>

#include "base/bits.h"
#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/selection.cc"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h, which compiles this file once for each CPU target.
#include <hwy/contrib/algo/find-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Indices = hn::ScalableTag<std::uint32_t>;

template <typename Visit>
HWY_INLINE void ForEachVector(std::span<const float> values, const Visit& visit) {
  const Floats d;
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= values.size(); i += hn::Lanes(d)) visit(i, hn::LoadU(d, &values[i]));
  if (i < values.size())
    visit(i, hn::LoadNOr(hn::Set(d, kExcluded), d, &values[i], values.size() - i));
}

std::size_t CountUpTo(std::span<const float> values, float limit) {
  const Floats d;
  std::size_t count = 0;
  ForEachVector(values, [&](std::size_t, auto v)
                            HWY_ATTR { count += hn::CountTrue(d, hn::Le(v, hn::Set(d, limit))); });
  return count;
}

// A value that at least `want` do not exceed, and not many more: deal the values into twice that
// many piles, and take the want-th smallest of the piles' minima.
float RoughThreshold(std::span<const float> values, std::size_t want) {
  const Floats d;
  thread_local std::vector<float> storage;
  std::vector<float>& minima = storage;
  const std::size_t piles = hwy::RoundUpTo(2 * want, hn::Lanes(d));
  minima.assign(piles, kExcluded);
  for (std::size_t pile = 0; pile < piles; pile += hn::Lanes(d)) {
    auto least = hn::Set(d, kExcluded);
    for (std::size_t i = pile; i + hn::Lanes(d) <= values.size(); i += piles) {
      least = hn::Min(least, hn::LoadU(d, &values[i]));
    }
    hn::StoreU(least, d, &minima[pile]);
  }
  // Counting ranks has no branch to mispredict, which makes it the faster way for few piles.
  if (constexpr std::size_t kFewPiles = 64; piles <= kFewPiles) {
    float threshold = kExcluded;
    for (const float candidate : minima) {
      threshold = std::min(threshold, CountUpTo(minima, candidate) >= want ? candidate : kExcluded);
    }
    return threshold;
  }
  const auto nth = minima.begin() + static_cast<std::ptrdiff_t>(want - 1);
  std::ranges::nth_element(minima, nth);
  return *nth;
}

}  // namespace

std::size_t SelectSmallestImpl(std::span<const float> values, float limit, std::size_t want,
                               std::uint32_t* out) {
  if (want < values.size() / 2) {
    const std::size_t within = CountUpTo(values, limit);
    if (within == 0) return 0;
    if (within > want + want / 2) limit = std::min(limit, RoughThreshold(values, want));
  }
  const Floats d;
  const Indices di;
  std::size_t count = 0;
  ForEachVector(values, [&](std::size_t i, auto v) HWY_ATTR {
    const auto chosen = hn::RebindMask(di, hn::Le(v, hn::Set(d, limit)));
    count += hn::CompressStore(hn::Iota(di, i), chosen, di, out + count);
  });
  return count;
}

std::size_t IndexOfSmallestImpl(std::span<const float> values) {
  const Floats d;
  auto least = hn::Set(d, kExcluded);
  ForEachVector(values, [&](std::size_t, auto v) HWY_ATTR { least = hn::Min(least, v); });
  return hn::Find(d, hn::ReduceMin(d, least), values.data(), values.size());
}

std::size_t SelectSetBitsImpl(std::span<const std::uint64_t> words, std::uint32_t* out) {
  const Indices di;
  std::size_t count = 0;
  for (std::size_t w = 0; w < words.size(); ++w) {
    if (words[w] == 0) continue;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
    // This target compresses 64 bytes in one step, and a sparse word's then fit one vector.
    if (const std::size_t set = hwy::PopCount(words[w]); set <= hn::Lanes(di)) {
      const hn::ScalableTag<std::uint8_t> d8;
      const auto places = hn::Compress(
          hn::Iota(d8, 0), hn::LoadMaskBits(d8, reinterpret_cast<const std::uint8_t*>(&words[w])));
      const auto first =
          hn::PromoteTo(di, hn::ResizeBitCast(hn::Rebind<std::uint8_t, Indices>(), places));
      hn::StoreU(hn::Add(first, hn::Set(di, static_cast<std::uint32_t>(w * 64))), di, out + count);
      count += set;
      continue;
    }
#endif
    for (std::size_t bit = 0; bit < 64; bit += hn::Lanes(di)) {
      const std::uint64_t bits = words[w] >> bit;
      const auto chosen = hn::LoadMaskBits(di, reinterpret_cast<const std::uint8_t*>(&bits));
      count += hn::CompressStore(hn::Iota(di, w * 64 + bit), chosen, di, out + count);
    }
  }
  return count;
}

std::size_t CountSetBitsImpl(std::span<const std::uint64_t> words) {
  std::size_t count = 0;
  for (const std::uint64_t word : words) count += hwy::PopCount(word);
  return count;
}

// Scalar loads beat the gather instruction on several current CPUs.
void GatherBitsImpl(const std::uint64_t* allowed, std::span<const LocalId> ids,
                    std::uint64_t* mask) {
  for (std::size_t first = 0; first < ids.size(); first += 64) {
    const std::size_t count = std::min<std::size_t>(64, ids.size() - first);
    std::uint64_t word = 0;
    HWY_UNROLL(8)
    for (std::size_t i = count; i > 0; --i) {
      const auto id = static_cast<std::uint32_t>(ids[first + i - 1]);
      word = 2 * word + ((allowed[id / 64] >> (id % 64)) & 1);
    }
    mask[first / 64] = word;
  }
}

}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(SelectSmallestImpl);
HWY_EXPORT(IndexOfSmallestImpl);
HWY_EXPORT(SelectSetBitsImpl);
HWY_EXPORT(CountSetBitsImpl);
HWY_EXPORT(GatherBitsImpl);

std::size_t SelectSmallest(std::span<const float> values, float limit, std::size_t want,
                           std::uint32_t* out) {
  return HWY_DYNAMIC_DISPATCH(SelectSmallestImpl)(values, limit, want, out);
}

std::size_t SelectSetBits(std::span<const std::uint64_t> words, std::uint32_t* out) {
  return HWY_DYNAMIC_DISPATCH(SelectSetBitsImpl)(words, out);
}

std::size_t IndexOfSmallest(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(IndexOfSmallestImpl)(values);
}

std::size_t CountSetBits(std::span<const std::uint64_t> words) {
  return HWY_DYNAMIC_DISPATCH(CountSetBitsImpl)(words);
}

void GatherBits(const std::uint64_t* allowed, std::span<const LocalId> ids, std::uint64_t* mask) {
  if (ids.empty()) return;
  const auto first = static_cast<std::size_t>(ids.front());
  if (static_cast<std::size_t>(ids.back()) - first + 1 == ids.size()) {
    std::fill_n(mask, (ids.size() + 63) / 64, 0);
    OrBits(allowed, first, mask, 0, ids.size());
  } else {
    HWY_DYNAMIC_DISPATCH(GatherBitsImpl)(allowed, ids, mask);
  }
}

}  // namespace lakesift
#endif
