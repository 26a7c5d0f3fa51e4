// Dense bitmaps: bit i is bit i % 64 of word i / 64.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

namespace lakesift {

inline bool TestBit(const std::uint64_t* words, std::size_t bit) {
  return ((words[bit / 64] >> (bit % 64)) & 1) != 0;
}
inline void SetBit(std::uint64_t* words, std::size_t bit) {
  words[bit / 64] |= std::uint64_t{1} << (bit % 64);
}

// Calls visit(i) for each set bit, ascending.
template <typename Visit>
void ForEachSetBit(std::span<const std::uint64_t> words, const Visit& visit) {
  for (std::size_t w = 0; w < words.size(); ++w) {
    for (std::uint64_t word = words[w]; word != 0; word &= word - 1) {
      visit(w * 64 + static_cast<std::size_t>(std::countr_zero(word)));
    }
  }
}

// ORs `count` bits of `from`, starting at `from_bit`, into `to` at `to_bit`.
void OrBits(const std::uint64_t* from, std::size_t from_bit, std::uint64_t* to, std::size_t to_bit,
            std::size_t count);

}  // namespace lakesift
