// CAST, and the conversions that operators make by themselves.
#pragma once

#include <span>

#include "expr/expression.h"

namespace lakesift {

inline bool IsExactNumber(const DataType& type) {
  return IsInteger(type.kind) || type.kind == TypeKind::kDecimal;
}
inline bool IsNumber(const DataType& type) { return IsExactNumber(type) || type.is_floating(); }
// Whether it is a date or a timestamp.
inline bool IsMoment(const Expression& value) {
  return !value.is_interval && (value.type.kind == TypeKind::kDate || IsTimestamp(value.type.kind));
}

inline DataType DecimalType(int precision, int scale) {
  return {.kind = TypeKind::kDecimal, .precision = precision, .scale = scale};
}
inline DataType TimestampType(int precision) {
  return {.kind = TypeKind::kTimestamp, .precision = precision};
}
// The digits of a second in which a date or a timestamp is counted: 3, 6 or 9.
int TickDigits(const DataType& type);

// The DECIMAL that holds an integer or DECIMAL type.
DataType AsDecimal(const DataType& type);
// The DECIMAL that holds both. It may have up to 76 digits.
DataType CommonDecimal(const DataType& a, const DataType& b);
// The type in which two numbers are combined: DOUBLE, else FLOAT, else DECIMAL, else BIGINT.
DataType CommonNumber(const DataType& a, const DataType& b);

// Arrow's cast to `as`, by default the ComputedType of `type`. It fails rather than change a value.
Expression Convert(Expression value, DataType type, ArrowTypePtr as = nullptr);
// A timestamp of precision 0 stands for the value's own precision, and at least 6.
Expression Cast(Expression value, DataType to);

}  // namespace lakesift
