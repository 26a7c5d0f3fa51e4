#include "base/bits.h"

#include <algorithm>

namespace lakesift {
namespace {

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
  const std::uint64_t* __restrict source = from + from_bit / 64;
  std::uint64_t* __restrict target = to + to_bit / 64;
  const std::size_t shift = from_bit % 64;
  const std::size_t whole = count / 64;
  if (shift == 0) {
    for (std::size_t w = 0; w < whole; ++w) target[w] |= source[w];
  } else {
    for (std::size_t w = 0; w < whole; ++w) {
      target[w] |= (source[w] >> shift) | (source[w + 1] << (64 - shift));
    }
  }
  if (count % 64 != 0) target[whole] |= ReadBits(source + whole, shift, count % 64);
}

}  // namespace lakesift
