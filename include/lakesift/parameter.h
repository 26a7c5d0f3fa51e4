#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace lakesift {

// An exact number of any size, as SQL writes it: "-19.99", "1e30".
struct Decimal {
  std::string text;
};

struct Bytes {
  std::string data;
};

struct Date {
  std::int32_t days_since_epoch = 0;
};

struct Time {
  std::int64_t nanos_of_day = 0;
};

// Seconds since 1970 in UTC, and the nanoseconds after that second.
struct Timestamp {
  std::int64_t seconds = 0;
  std::int32_t nanos = 0;
};

using ListItem = std::variant<std::monostate, bool, std::int64_t, double, std::string, Decimal,
                              Bytes, Date, Time, Timestamp>;

// For `IN (?)`, `array_has_any(tags, ?)` and the like. It may be empty.
struct ParameterList {
  std::vector<ListItem> items;
};

// The value of one `?` in a predicate. std::monostate is NULL.
using Parameter = std::variant<std::monostate, bool, std::int64_t, double, std::string, Decimal,
                               Bytes, Date, Time, Timestamp, ParameterList>;

}  // namespace lakesift
