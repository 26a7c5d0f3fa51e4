// Dates, times and timestamps as a filter spells them. The machine's zone is never used.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/value.h"

namespace lakesift {

struct Moment {
  Int128 nanos = 0;          // Since 1970 in UTC, or for a time since midnight.
  std::string finer_digits;  // Decimals finer than a nanosecond, without trailing zeros.

  friend auto operator<=>(const Moment&, const Moment&) = default;
};

// A date is 2024-02-29, and a time 12:30, 12:30:59 or 12:30:59.25. A timestamp is a date; then
// perhaps a space or T and a time; then perhaps Z, UTC, +01, +0130 or +01:30.
enum class MomentForm : std::uint8_t { kDate, kTime, kTimestamp };

// Empty if `text` is not of that form.
std::optional<Moment> ParseMoment(std::string_view text, MomentForm form);

}  // namespace lakesift
