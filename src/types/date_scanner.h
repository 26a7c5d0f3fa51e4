// The one scanner of dates and times. It reports how each is spelled, and filters, imports and
// Java's casts each decide which spellings they accept. std::chrono does the calendar. Its parser,
// like Arrow's, does not report the spelling, and neither keeps decimals beyond the nanosecond.
//
// Each function records a failure in the TextScanner, and its result then means nothing.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/text_scanner.h"

namespace lakesift {

struct ScannedDate {
  std::int64_t days = 0;  // Since 1970.
  int year = 0;
  bool is_iso = false;  // The year first, and hyphens. The month and the day may have one digit.
};

// A date that exists: 2024-01-31, 2024/1/31, 31 Jan 2024, Jan 31, 2024, and 31/01/2024 or
// 01/31/2024 as `day_first` says.
ScannedDate ExpectDate(TextScanner& in, bool day_first = true);

// The decimals of a second that nanoseconds hold.
inline constexpr std::size_t kNanosecondDigits = 9;

struct ScannedTime {
  std::int64_t nanos = 0;  // Since midnight. Finer decimals are dropped.
  bool is_padded = true;   // Minutes and seconds have two digits each.
  bool has_seconds = false;
  char fraction_mark = 0;     // '.', ',' or 0.
  std::string_view fraction;  // All the digits after that mark, of which there may be none.
  bool has_am_pm = false;
};

// A time within the day: 13:05, 13:5:9, 13:05:09.25 or 1:05 PM.
ScannedTime ExpectTime(TextScanner& in);

struct ScannedZone {
  std::int64_t nanos = 0;  // Ahead of UTC.
  int hours = 0;           // Without the sign.
  bool has_seconds = false;
  bool is_gmt = false;
};

// After an optional space: Z, UTC or GMT in any case, or +01, +0130, +01:30 or +01:30:15.
ScannedZone ExpectZone(TextScanner& in);

}  // namespace lakesift
