// The units of times and decimals, and arithmetic between them.
#pragma once

#include <cstdint>

#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

inline constexpr std::int64_t kNanosPerMilli = 1'000'000;
inline constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr std::int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

// Parquet's INT96 counts Julian days.
inline constexpr std::int64_t kJulianDayOf1970 = 2'440'588;

// How many of a Value's units make one of Arrow's. It is 1 except for timestamps.
inline std::int64_t NanosPerUnit(const DataType& type) {
  const bool is_timestamp =
      type.kind == TypeKind::kTimestamp || type.kind == TypeKind::kZonedTimestamp;
  if (!is_timestamp || type.precision > 6) return 1;
  return type.precision <= 3 ? kNanosPerMilli : 1'000;
}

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
