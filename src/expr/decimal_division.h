// All that divides a DECIMAL. Arrow's long division is not used, since it is wrong where a 32-bit
// word of the quotient is all ones: it casts 21474836479.9999999997852516352 to 21474836478.
#pragma once

#include <cstdint>

#include "expr/expression.h"

namespace lakesift {

enum class Rounding : std::uint8_t { kTowardZero, kHalfAway };

// The operands are integers or DECIMALs. `to` is a DECIMAL, and a result that it cannot hold fails.

// `to` has no more decimals than `value`.
Expression DropDecimals(const Expression& value, const DataType& to, Rounding rounding);
// Rounded toward zero. `to` has at least the decimals of `a`.
Expression DecimalQuotient(const Expression& a, const Expression& b, const DataType& to);
// With the sign of `a`, and the decimals of the side that has more.
Expression DecimalRemainder(const Expression& a, const Expression& b);

}  // namespace lakesift
