// The units of times and decimals, and arithmetic between them.
#pragma once

#include <cstdint>

#include "types/value.h"

namespace lakesift {

inline constexpr std::int64_t kNanosPerMilli = 1'000'000;
inline constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr std::int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

// `exponent` is at most 38.
constexpr Int128 PowerOfTen(int exponent) {
  Int128 power = 1;
  for (int i = 0; i < exponent; ++i) power *= 10;
  return power;
}

// `divisor` is positive.
constexpr Int128 FloorDivide(Int128 value, Int128 divisor) {
  if (divisor == 1) return value;
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace lakesift
