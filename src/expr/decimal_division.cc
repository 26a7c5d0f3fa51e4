#include "expr/decimal_division.h"

#include <algorithm>

#include "expr/casts.h"
#include "types/units.h"

namespace lakesift {
namespace {

constexpr Int128 kTooLarge = PowerOfTen(kMaxDecimalDigits);

struct Division {
  Int128 quotient;  // At least kTooLarge if the true one is.
  Int128 remainder;
};

Int128 MagnitudeOf(const Value& value) {
  const Int128 digits = std::get<Int128>(value);
  return std::max(digits, -digits);
}

bool IsNegative(const Value& value) { return std::get<Int128>(value) < 0; }

// Divides `dividend` times 10^shift by `divisor`. Neither is negative, or has over 38 digits.
Division Divide(Int128 dividend, int shift, Int128 divisor) {
  if (divisor == 0) throw ExpressionError("division by zero");
  for (; shift > 0 && dividend < kTooLarge / 10; --shift) dividend *= 10;
  Division result{dividend / divisor, dividend % divisor};
  for (; shift > 0; --shift) {
    // Ten times the remainder may pass 128 bits, so it is added up modulo the divisor.
    const Int128 lack = divisor - result.remainder;
    Division next{std::min(result.quotient, kTooLarge / 10) * 10, 0};
    for (int i = 0; i < 10; ++i) {
      const bool carries = next.remainder >= lack;
      next.remainder += carries ? -lack : result.remainder;
      next.quotient += carries ? 1 : 0;
    }
    result = next;
  }
  return result;
}

Value Signed(Int128 magnitude, bool is_negative, Int128 limit = kTooLarge) {
  if (magnitude >= limit) throw ExpressionError("overflow");
  return is_negative ? -magnitude : magnitude;
}

}  // namespace

Expression DropDecimals(const Expression& value, const DataType& to, Rounding rounding) {
  const Int128 unit = PowerOfTen(value.type.scale - to.scale);
  const Int128 bias = rounding == Rounding::kHalfAway ? unit / 2 : 0;
  return MapRows(to, {value},
                 [unit, bias, limit = PowerOfTen(to.precision)](std::span<const Value> row) {
                   return Signed((MagnitudeOf(row[0]) + bias) / unit, IsNegative(row[0]), limit);
                 });
}

Expression DecimalQuotient(const Expression& a, const Expression& b, const DataType& to) {
  const int shift = to.scale - a.type.scale + b.type.scale;
  return MapRows(to, {a, b}, [shift, limit = PowerOfTen(to.precision)](std::span<const Value> row) {
    return Signed(Divide(MagnitudeOf(row[0]), shift, MagnitudeOf(row[1])).quotient,
                  IsNegative(row[0]) != IsNegative(row[1]), limit);
  });
}

Expression DecimalRemainder(const Expression& a, const Expression& b) {
  const int shift = b.type.scale - a.type.scale;
  const Int128 unit = PowerOfTen(std::max(-shift, 0));
  return MapRows(CommonNumber(a.type, b.type), {a, b}, [shift, unit](std::span<const Value> row) {
    const Int128 divisor = MagnitudeOf(row[1]);
    // In the dividend's decimals, such a divisor is above every dividend.
    if (divisor >= kTooLarge / unit) return row[0];
    return Signed(Divide(MagnitudeOf(row[0]), shift, divisor * unit).remainder, IsNegative(row[0]));
  });
}

}  // namespace lakesift
