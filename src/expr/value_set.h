// Builds ValueSets in their one normal form, and looks values up in them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "expr/predicate.h"

namespace lakesift {

// The distance between neighbouring Values of a type that holds Int128. Zero for other types.
std::int64_t StepOf(const DataType& type);

inline bool IsBelow(const Value& a, const Value& b) { return Compare(a, b) < 0; }
// Sorts values of one type, and drops repeats.
void SortDistinct(std::vector<Value>& values);

inline ValueRange PointRange(const Value& value) { return {value, value}; }
// The strings that start with `prefix`, which is valid UTF-8.
ValueRange PrefixRange(std::string prefix);

bool IsPoint(const ValueRange& range);
// Whether the lowest and the highest values both belong, as after `<>` or NOT IN.
bool HasNoOuterBounds(const ValueSet& set);
// Whether every value belongs, NULL aside.
bool HasAllValues(const ValueSet& set);

// Takes ranges that are in any order, overlap, are empty or reach beyond the type. In the result
// no two touch, and a bound at the end of the type is dropped unless its range is a point.
void Normalize(ValueSet& set, const DataType& type);
// What lies before, between and after ascending, disjoint ranges. Some gaps may be empty.
std::vector<ValueRange> Gaps(std::vector<ValueRange> ranges);

// `set` is normalized. The result includes NULL if `set` does not.
ValueSet Complement(ValueSet set, const DataType& type);

// The first range that does not end before `value`, or null.
const ValueRange* FirstRangeReaching(std::span<const ValueRange> ranges, const Value& value);
bool StartsAfter(const ValueRange& range, const Value& value);
bool EndsBefore(const ValueRange& range, const Value& value);

// `value` is not NULL.
bool InRanges(std::span<const ValueRange> ranges, const Value& value);
bool StringInRanges(std::span<const ValueRange> ranges, std::string_view text);

}  // namespace lakesift
