// Numbers, dates, times and missing values, as people write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/schema.h"
#include "types/value.h"

namespace lakesift::ingest {

struct Number {
  std::string text;       // As C writes it: "-1234.5e3".
  bool fraction = false;  // It has a decimal mark or an exponent, or is infinite.
  bool is_code = false;   // "007" or "+4930": an identifier, which a number would alter.
  // "(12)", "12-" or "123 456": a number only if others in its column are.
  bool is_ambiguous = false;
};

// Reads a number whose decimal mark is '.' or ',', and whose thousands may be grouped.
std::optional<Number> ReadNumber(std::string_view text, char decimal);

// The next four take numbers as C writes them. All but the first throw BadValue.
bool IsPlainNumber(std::string_view text);
double ToDouble(std::string_view text);
float ToFloat(std::string_view text);
// The exact value in an integer or DECIMAL column, unscaled.
Int128 ToExact(std::string_view text, const DataType& type);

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

// "", "NA", "n/a", "NULL", "NaN", "#DIV/0!" and the like.
bool IsMissing(std::string_view text);

}  // namespace lakesift::ingest
