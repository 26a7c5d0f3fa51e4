// A filter's functions on text and on nested values.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "expr/expression.h"
#include "expr/json_path.h"

namespace lakesift {

Expression Lower(const Expression& text);
Expression Upper(const Expression& text);
// In code points, bytes or elements.
Expression Length(const Expression& value);
// Whether RE2 finds the pattern anywhere in the text.
Expression RegexpLike(const Expression& text, std::string_view pattern, std::string_view flags);
Expression JsonAt(const Expression& json, std::vector<JsonStep> path, bool as_text);

// Brings the arguments to one type first.
Expression Coalesce(std::vector<Expression> arguments);

Expression RowField(const Expression& row, std::size_t position);
// NULL where the map has none of `keys`, which are the spellings of one key, and ascend.
Expression MapValue(const Expression& map, std::span<const Value> keys);

// Whether `array` holds any, or all, of `wanted`: another array, or one value.
Expression ArrayHolds(const Expression& array, const Expression& wanted, bool all);
// Whether every element of `array` is among `values`, which ascend.
Expression ArrayWithin(const Expression& array, std::vector<Value> values);

}  // namespace lakesift
