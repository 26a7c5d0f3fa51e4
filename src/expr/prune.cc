// Applies a column's test to one value, and prunes by min, max and null count.
#include <cmath>
#include <limits>

#include "expr/evaluate.h"
#include "expr/like_pattern.h"
#include "expr/value_set.h"

namespace lakesift {
namespace {

Verdict VerdictOf(bool passes) { return passes ? Verdict::kAllPass : Verdict::kNonePass; }
// For the union of two sets of rows.
Verdict Combine(Verdict a, Verdict b) { return a == b ? a : Verdict::kCannotTell; }

bool IsNan(const Value& value) {
  const auto* number = std::get_if<double>(&value);
  return number != nullptr && std::isnan(*number);
}

// For the values from `min` to `max`, where a NULL bound is no bound.
Verdict RangesVerdict(std::span<const ValueRange> ranges, const Value& min, const Value& max) {
  if (ranges.empty()) return Verdict::kNonePass;
  const ValueRange* range = IsNull(min) ? &ranges.front() : FirstRangeReaching(ranges, min);
  if (range == nullptr || (!IsNull(max) && StartsAfter(*range, max))) return Verdict::kNonePass;
  const bool covers_min = IsNull(min) ? IsNull(range->low) : !StartsAfter(*range, min);
  const bool covers_max = IsNull(max) ? IsNull(range->high) : !EndsBefore(*range, max);
  return covers_min && covers_max ? Verdict::kAllPass : Verdict::kCannotTell;
}

Verdict NonNullVerdict(const ColumnTest& test, const Value& min, const Value& max) {
  if (const auto* set = std::get_if<ValueSet>(&test.test)) {
    const Verdict verdict = RangesVerdict(set->ranges, min, max);
    if (!test.field.type.is_floating()) return verdict;
    return Combine(verdict, VerdictOf(Passes(test, std::numeric_limits<double>::quiet_NaN())));
  }
  if (const auto* like = std::get_if<PatternTest>(&test.test)) {
    if (!IsNull(min) && min == max) return VerdictOf(Passes(test, min));
    const ValueRange prefixed = PrefixRange(std::string(like->pattern->Prefix()));
    if (RangesVerdict({&prefixed, 1}, min, max) == Verdict::kNonePass) {
      return VerdictOf(like->negated);
    }
  }
  return Verdict::kCannotTell;
}

}  // namespace

bool Passes(const ColumnTest& test, const Value& value) {
  if (const auto* set = std::get_if<ValueSet>(&test.test)) {
    return IsNull(value) ? set->includes_null : InRanges(set->ranges, value);
  }
  if (IsNull(value)) return false;
  const auto& like = std::get<PatternTest>(test.test);
  return like.pattern->Matches(std::get<std::string>(value)) != like.negated;
}

Verdict PruneByStats(const ColumnTest& test, const ColumnStats& stats) {
  if (stats.constant) return VerdictOf(Passes(test, stats.min));
  const Verdict of_nulls = VerdictOf(Passes(test, Value()));
  if (stats.row_count > 0 && stats.null_count == stats.row_count) return of_nulls;
  // A writer that let NaN into one bound may have lost numbers from the other.
  const bool unusable = IsNan(stats.min) || IsNan(stats.max) ||
                        (!IsNull(stats.max) && Compare(stats.min, stats.max) > 0);
  const Verdict of_values = unusable ? NonNullVerdict(test, Value(), Value())
                                     : NonNullVerdict(test, stats.min, stats.max);
  return stats.null_count == 0 ? of_values : Combine(of_values, of_nulls);
}

}  // namespace lakesift
