// Scalar values in one canonical form, with the one order that filters, statistics and indexes use.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "types/schema.h"

namespace lakesift {

using Int128 = __int128;

// What a value means depends on its column's type:
//   std::monostate  NULL
//   Int128          BOOLEAN (0 or 1), the integers, DECIMAL (unscaled), DATE (days since 1970),
//                   TIME (milliseconds of the day), the timestamps (nanoseconds since 1970)
//   double          FLOAT and DOUBLE
//   std::string     strings and binaries
using Value = std::variant<std::monostate, Int128, double, std::string>;

inline bool IsNull(const Value& value) { return value.index() == 0; }

// NaN equals NaN and is above every number, and -0.0 equals 0.0.
std::weak_ordering CompareDoubles(double a, double b);
// Orders two values of one type. Strings order by unsigned bytes, and NULL comes first.
std::weak_ordering Compare(const Value& a, const Value& b);

// As an SQL literal: 19.99, 'it''s', DATE '2024-02-29'.
std::string ToSqlLiteral(const Value& value, const DataType& type);

// What is known of a column over some rows. Bounds need not be values that occur, and float
// bounds may or may not account for NaN.
struct ColumnStats {
  Value min;  // NULL when unknown.
  Value max;  // NULL when unknown.
  std::optional<std::int64_t> null_count;
  std::int64_t row_count = 0;
  bool constant = false;  // Every row holds exactly `min`, as in a partition column.
};

}  // namespace lakesift
