// How numbers and times are stored: their widths, their units, and arithmetic between them.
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
  if (!IsTimestamp(type.kind) || type.precision > 6) return 1;
  return type.precision <= 3 ? kNanosPerMilli : 1'000;
}

// Returns `visit(T{})`, where T is the C++ type in which Arrow stores numbers or times of `kind`.
template <typename Visit>
auto WithStorageType(TypeKind kind, const Visit& visit) {
  switch (kind) {
    case TypeKind::kTinyInt:
      return visit(std::int8_t{});
    case TypeKind::kSmallInt:
      return visit(std::int16_t{});
    case TypeKind::kInt:
    case TypeKind::kDate:
    case TypeKind::kTime:
      return visit(std::int32_t{});
    case TypeKind::kDecimal:
      return visit(Int128{});
    case TypeKind::kFloat:
      return visit(float{});
    case TypeKind::kDouble:
      return visit(double{});
    default:
      return visit(std::int64_t{});  // BIGINT and the timestamps.
  }
}

// The largest signed integer as wide as that type. The smallest is its complement, `~`.
inline Int128 MaxStoredInteger(TypeKind kind) {
  const std::size_t bits = 8 * WithStorageType(kind, [](auto value) { return sizeof(value); });
  return static_cast<Int128>((static_cast<unsigned __int128>(1) << (bits - 1)) - 1);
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
