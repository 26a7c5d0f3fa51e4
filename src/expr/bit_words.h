// Loops over bitmaps of rows, 64 to a word.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace lakesift {

// Clears the set bits whose rows fail `passes(row)`.
template <typename Test>
void KeepPassing(std::span<std::uint64_t> words, const Test& passes) {
  for (std::size_t w = 0; w < words.size(); ++w) {
    std::uint64_t kept = 0;
    for (std::uint64_t rest = words[w]; rest != 0; rest &= rest - 1) {
      const auto bit = static_cast<std::size_t>(std::countr_zero(rest));
      kept |= static_cast<std::uint64_t>(passes(w * 64 + bit)) << bit;
    }
    words[w] = kept;
  }
}

// Overwrites the words of `rows` rows with `passes(row)`.
template <typename Test>
void MarkPassing(std::size_t rows, std::uint64_t* words, const Test& passes) {
  for (std::size_t first = 0; first < rows; first += 64) {
    std::uint64_t word = 0;
    for (std::size_t bit = 0; bit < std::min<std::size_t>(64, rows - first); ++bit) {
      word |= static_cast<std::uint64_t>(passes(first + bit)) << bit;
    }
    words[first / 64] = word;
  }
}

inline void ClearBitsPast(std::size_t rows, std::span<std::uint64_t> words) {
  if (rows % 64 != 0) words[rows / 64] &= (std::uint64_t{1} << (rows % 64)) - 1;
}

inline std::int64_t CountBits(std::span<const std::uint64_t> words) {
  std::int64_t count = 0;
  for (const std::uint64_t word : words) count += std::popcount(word);
  return count;
}

inline void InvertBits(std::span<std::uint64_t> words) {
  for (std::uint64_t& word : words) word = ~word;
}

// The 64 bits of an Arrow bitmap from bit `begin`. Bits from `end` on may hold anything.
inline std::uint64_t LoadBits(const std::uint8_t* bitmap, std::size_t begin, std::size_t end) {
  unsigned __int128 bits = 0;
  const std::size_t bytes_left = (end + 7) / 8 - begin / 8;
  if (bytes_left >= sizeof(bits)) {
    std::memcpy(&bits, bitmap + begin / 8, sizeof(bits));
  } else {
    std::memcpy(&bits, bitmap + begin / 8, bytes_left);
  }
  return static_cast<std::uint64_t>(bits >> (begin % 8));
}

}  // namespace lakesift
