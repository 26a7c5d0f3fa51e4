#include "base/bits.h"

#include <algorithm>

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/bits.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h, which compiles this file once for each CPU target.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {

// Plain loops, which the compiler vectorises for each target.
void OrWordsImpl(const std::uint64_t* HWY_RESTRICT from, std::size_t shift,
                 std::uint64_t* HWY_RESTRICT to, std::size_t count) {
  if (shift == 0) {
    for (std::size_t w = 0; w < count; ++w) to[w] |= from[w];
  } else {
    for (std::size_t w = 0; w < count; ++w)
      to[w] |= (from[w] >> shift) | (from[w + 1] << (64 - shift));
  }
}

}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {
namespace {

HWY_EXPORT(OrWordsImpl);

// For 1 to 64 bits.
std::uint64_t LowBits(std::size_t count) { return ~std::uint64_t{0} >> (64 - count); }

std::uint64_t ReadBits(const std::uint64_t* words, std::size_t bit, std::size_t count) {
  const std::size_t shift = bit % 64;
  std::uint64_t value = words[bit / 64] >> shift;
  if (shift + count > 64) value |= words[bit / 64 + 1] << (64 - shift);
  return value & LowBits(count);
}

}  // namespace

void OrBits(const std::uint64_t* from, std::size_t from_bit, std::uint64_t* to, std::size_t to_bit,
            std::size_t count) {
  if (count > 0 && to_bit % 64 != 0) {
    const std::size_t head = std::min(count, 64 - to_bit % 64);
    to[to_bit / 64] |= ReadBits(from, from_bit, head) << (to_bit % 64);
    from_bit += head;
    to_bit += head;
    count -= head;
  }
  const std::uint64_t* source = from + from_bit / 64;
  std::uint64_t* target = to + to_bit / 64;
  const std::size_t shift = from_bit % 64;
  const std::size_t whole = count / 64;
  HWY_DYNAMIC_DISPATCH(OrWordsImpl)(source, shift, target, whole);
  if (count % 64 != 0) target[whole] |= ReadBits(source + whole, shift, count % 64);
}

}  // namespace lakesift
#endif
