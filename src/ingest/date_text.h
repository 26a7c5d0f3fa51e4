// Dates and times, as people write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lakesift::ingest {

struct DateTime {
  std::int64_t days = 0;   // Since 1970.
  std::int64_t nanos = 0;  // After that day's start; in UTC if `zoned`, so maybe outside the day.
  bool has_time = false;
  bool zoned = false;
};

// Reads 2024-01-31, 2024/1/31, 31 Jan 2024, Jan 31, 2024, and 31/01/2024 or 01/31/2024 as
// `day_first` says. A time and an offset may follow.
std::optional<DateTime> ReadDateTime(std::string_view text, bool day_first);

// Reads 13:05, 13:05:09.25 or 1:05 PM as nanoseconds after midnight.
std::optional<std::int64_t> ReadTimeOfDay(std::string_view text);

}  // namespace lakesift::ingest
