// INTERVAL, and arithmetic on dates and timestamps. All of it is in UTC.
#pragma once

#include <optional>
#include <string_view>

#include "expr/expression.h"

namespace lakesift {

// Pairs of an amount and a unit: "7 days", "1 month -1.5 hours".
Expression ParseInterval(std::string_view text);

// That many nanoseconds after 1970, in the coarsest unit that holds them.
Expression TimestampConstant(Int128 nanos, TypeKind kind = TypeKind::kTimestamp);

// A date, a timestamp or an interval as a BIGINT count of 10^-digits seconds. `digits` is at least
// its TickDigits.
Expression Ticks(const Expression& value, int digits);

// Empty if the operator does not apply to these types.
std::optional<Expression> TimeArithmetic(char symbol, const Expression& a, const Expression& b);

}  // namespace lakesift
