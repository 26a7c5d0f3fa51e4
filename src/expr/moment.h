// The dates and times that a filter accepts: SQL's and ISO 8601's. The machine's zone is never
// used.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/units.h"
#include "types/value.h"

namespace lakesift {

struct Moment {
  Int128 nanos = 0;          // Since 1970 in UTC, or for a time since midnight.
  std::string finer_digits;  // Decimals finer than a nanosecond, without trailing zeros.

  friend auto operator<=>(const Moment&, const Moment&) = default;
};

// 2024-02-29.
std::optional<Moment> ParseDate(std::string_view text);
// 12:30, 12:30:59 or 12:30:59.25.
std::optional<Moment> ParseTime(std::string_view text);
// A date; then perhaps a space or T and a time; then perhaps Z, UTC, +01, +0130 or +01:30.
std::optional<Moment> ParseTimestamp(std::string_view text);

}  // namespace lakesift
