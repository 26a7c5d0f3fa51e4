#include "expr/value_set.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "types/units.h"

namespace lakesift {
namespace {

// The values that a type can hold. A NULL end is no end.
struct Domain {
  Value lowest;
  Value highest;
  std::int64_t step = 0;
};

Domain DomainOf(const DataType& type) {
  if (!type.is_scalar()) return {};
  const Int128 max_stored = MaxStoredInteger(type.kind);
  switch (type.kind) {
    case TypeKind::kBoolean:
      return {Int128{0}, Int128{1}, 1};
    case TypeKind::kDecimal: {
      const Int128 highest = PowerOfTen(type.precision) - 1;
      return {-highest, highest, 1};
    }
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp:
      // Paimon counts milliseconds in 64 bits at every precision.
      return {~max_stored * kNanosPerMilli, max_stored * kNanosPerMilli, NanosPerUnit(type)};
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return {-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::quiet_NaN()};
    case TypeKind::kString:
    case TypeKind::kBinary:
      return {.lowest = std::string()};
    default:
      return {~max_stored, max_stored, 1};
  }
}

// Moves both bounds inwards to values of the type.
void CloseBounds(ValueRange& range, const Domain& domain) {
  auto& low = std::get<Int128>(range.low);
  auto& high = std::get<Int128>(range.high);
  low = (FloorDivide(low - (range.includes_low ? 1 : 0), domain.step) + 1) * domain.step;
  high = FloorDivide(high - (range.includes_high ? 0 : 1), domain.step) * domain.step;
  low = std::max(low, std::get<Int128>(domain.lowest));
  high = std::min(high, std::get<Int128>(domain.highest));
  range.includes_low = true;
  range.includes_high = true;
}

// Returns false if the range is empty.
bool Tidy(ValueRange& range, const Domain& domain) {
  if (IsNull(range.low)) {
    range.low = domain.lowest;
    range.includes_low = true;
  }
  if (IsNull(range.high)) {
    range.high = domain.highest;
    range.includes_high = true;
  }
  if (domain.step != 0) CloseBounds(range, domain);
  if (!IsNull(range.high)) {
    const std::weak_ordering order = Compare(range.low, range.high);
    if (order >= 0) return order == 0 && range.includes_low && range.includes_high;
    if (range.includes_high && Compare(range.high, domain.highest) == 0) range.high = Value();
  }
  if (range.includes_low && Compare(range.low, domain.lowest) == 0) range.low = Value();
  return true;
}

void TidyAll(std::vector<ValueRange>& ranges, const Domain& domain) {
  std::size_t kept = 0;
  for (ValueRange& range : ranges) {
    if (!Tidy(range, domain)) continue;
    if (&range != &ranges[kept]) ranges[kept] = std::move(range);
    ++kept;
  }
  ranges.resize(kept);
}

bool StartsFirst(const ValueRange& a, const ValueRange& b) {
  const std::weak_ordering order = Compare(a.low, b.low);
  return order < 0 || (order == 0 && a.includes_low && !b.includes_low);
}

// Whether no value lies between the two. `next` does not start first.
bool Touches(const ValueRange& range, const ValueRange& next, std::int64_t step) {
  if (IsNull(range.high) || IsNull(next.low)) return true;
  if (step != 0) return std::get<Int128>(next.low) <= std::get<Int128>(range.high) + step;
  const std::weak_ordering order = Compare(next.low, range.high);
  return order < 0 || (order == 0 && (range.includes_high || next.includes_low));
}

void Extend(ValueRange& range, ValueRange& next) {
  if (IsNull(range.high) || (!IsNull(next.high) && !EndsBefore(range, next.high))) return;
  range.high = std::move(next.high);
  range.includes_high = next.includes_high;
  range.high_written_open = next.high_written_open;
}

}  // namespace

std::int64_t StepOf(const DataType& type) { return DomainOf(type).step; }

void SortDistinct(std::vector<Value>& values) {
  std::ranges::sort(values, IsBelow);
  const auto repeats = std::ranges::unique(
      values, [](const Value& a, const Value& b) { return Compare(a, b) == 0; });
  values.erase(repeats.begin(), repeats.end());
}

ValueRange PrefixRange(std::string prefix) {
  if (prefix.empty()) return {};
  std::string after = prefix;
  // UTF-8 has no byte 0xFF, so nothing carries.
  after.back() = static_cast<char>(static_cast<unsigned char>(after.back()) + 1);
  return {.low = std::move(prefix), .high = std::move(after), .includes_high = false};
}

bool IsPoint(const ValueRange& range) {
  return !IsNull(range.low) && Compare(range.low, range.high) == 0;
}

bool HasNoOuterBounds(const ValueSet& set) {
  return !set.ranges.empty() && IsNull(set.ranges.front().low) && IsNull(set.ranges.back().high);
}

bool HasAllValues(const ValueSet& set) { return set.ranges.size() == 1 && HasNoOuterBounds(set); }

void Normalize(ValueSet& set, const DataType& type) {
  const Domain domain = DomainOf(type);
  std::vector<ValueRange>& ranges = set.ranges;
  TidyAll(ranges, domain);
  if (ranges.size() < 2) return;
  if (!std::ranges::is_sorted(ranges, StartsFirst)) std::ranges::sort(ranges, StartsFirst);
  std::size_t last = 0;
  for (std::size_t i = 1; i < ranges.size(); ++i) {
    if (Touches(ranges[last], ranges[i], domain.step)) {
      Extend(ranges[last], ranges[i]);
    } else if (++last != i) {
      ranges[last] = std::move(ranges[i]);
    }
  }
  ranges.resize(last + 1);
  // Joining may have stretched a point at an end of the type into a range.
  Tidy(ranges.front(), domain);
  Tidy(ranges.back(), domain);
}

std::vector<ValueRange> Gaps(std::vector<ValueRange> ranges) {
  // In place: each range is overwritten by the gap before it.
  std::size_t gaps = 0;
  ValueRange gap;
  bool has_last_gap = true;
  for (ValueRange& range : ranges) {
    has_last_gap = !IsNull(range.high);
    ValueRange next{.low = std::move(range.high),
                    .includes_low = !range.includes_high,
                    .low_written_open = !range.high_written_open};
    if (!IsNull(range.low)) {
      gap.high = std::move(range.low);
      gap.includes_high = !range.includes_low;
      gap.high_written_open = !range.low_written_open;
      ranges[gaps++] = std::move(gap);
    }
    gap = std::move(next);
  }
  ranges.resize(gaps);
  if (has_last_gap) ranges.push_back(std::move(gap));
  return ranges;
}

ValueSet Complement(ValueSet set, const DataType& type) {
  set.ranges = Gaps(std::move(set.ranges));
  TidyAll(set.ranges, DomainOf(type));
  set.includes_null = !set.includes_null;
  return set;
}

bool StartsAfter(const ValueRange& range, const Value& value) {
  if (IsNull(range.low)) return false;
  const std::weak_ordering order = Compare(range.low, value);
  return range.includes_low ? order > 0 : order >= 0;
}

bool EndsBefore(const ValueRange& range, const Value& value) {
  if (IsNull(range.high)) return false;
  const std::weak_ordering order = Compare(range.high, value);
  return range.includes_high ? order < 0 : order <= 0;
}

const ValueRange* FirstRangeReaching(std::span<const ValueRange> ranges, const Value& value) {
  const auto found = std::ranges::partition_point(
      ranges, [&](const ValueRange& range) { return EndsBefore(range, value); });
  return found == ranges.end() ? nullptr : &*found;
}

bool InRanges(std::span<const ValueRange> ranges, const Value& value) {
  const ValueRange* range = FirstRangeReaching(ranges, value);
  return range != nullptr && !StartsAfter(*range, value);
}

bool StringInRanges(std::span<const ValueRange> ranges, std::string_view text) {
  const auto found = std::ranges::partition_point(ranges, [&](const ValueRange& range) {
    const auto* high = std::get_if<std::string>(&range.high);
    return high != nullptr && (range.includes_high ? *high < text : *high <= text);
  });
  if (found == ranges.end()) return false;
  const auto* low = std::get_if<std::string>(&found->low);
  return low == nullptr || (found->includes_low ? *low <= text : *low < text);
}

}  // namespace lakesift
