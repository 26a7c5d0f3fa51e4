// The SIMD loops of filtering. None reads outside the values that it is given. Those that take
// `words` overwrite one bit for each row, and may leave anything in the last word's other bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "types/schema.h"

namespace lakesift {

// Each fixed-width value maps to an integer key of the same order. Both ends are included.
struct KeyRange {
  __int128 low = 0;
  __int128 high = 0;
};

// A float's key is the bits of its absolute value, negated for a negative number. Every NaN has the
// key just above infinity's.
inline constexpr std::int32_t kFloatNanKey = 0x7F80'0001;
inline constexpr std::int64_t kDoubleNanKey = 0x7FF0'0000'0000'0001;

// Arrow's layout of strings.
struct StringRows {
  const std::int32_t* offsets = nullptr;  // `size` + 1 of them, into `bytes`.
  const char* bytes = nullptr;
  std::size_t size = 0;

  std::string_view operator[](std::size_t row) const {
    return {bytes + offsets[row], static_cast<std::size_t>(offsets[row + 1] - offsets[row])};
  }
  StringRows Slice(std::size_t first, std::size_t count) const {
    return {offsets + first, bytes, count};
  }
};

// Takes time in proportion to the number of ranges.
void MarkKeysInRanges(TypeKind type, const void* values, std::size_t count,
                      std::span<const KeyRange> ranges, std::uint64_t* words);

void MarkLengthsBetween(StringRows rows, std::int32_t shortest, std::int32_t longest,
                        std::uint64_t* words);

// One pass over all the rows' bytes. `needle` is not empty.
void MarkContaining(StringRows rows, std::string_view needle, std::uint64_t* words);

// Writes `text` with its ASCII letters in lower case, and tells whether all of it is ASCII.
bool LowerAscii(std::string_view text, char* out);

}  // namespace lakesift
