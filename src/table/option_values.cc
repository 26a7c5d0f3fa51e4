#include "table/option_values.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <ranges>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "table/vector_options.h"
#include "types/units.h"

namespace lakesift {
namespace {

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) {
    parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

bool IsWithin(std::optional<std::int64_t> number, const ValueRule& rule) {
  return number && *number >= rule.min && *number <= rule.max;
}

std::optional<double> ParseReal(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

// A whole number, and a unit unless it counts milliseconds. One that is too long saturates.
std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  using namespace std::chrono_literals;
  static constexpr std::pair<std::string_view, std::chrono::nanoseconds> kUnits[] = {
      {"d|day|days", 24h},
      {"h|hour|hours", 1h},
      {"m|min|minute|minutes", 1min},
      {"s|sec|secs|second|seconds", 1s},
      {"|ms|milli|millis|millisecond|milliseconds", 1ms},
      {"µs|micro|micros|microsecond|microseconds", 1us},
      {"ns|nano|nanos|nanosecond|nanoseconds", 1ns}};
  text = Trim(text);
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<std::int64_t> count = ParseInt64(text.substr(0, digits));
  for (const auto& [names, unit] : kUnits) {
    if (!count || !IsOneOf(Trim(text.substr(digits)), names)) continue;
    const Int128 millis = Int128{*count} * unit.count() / kNanosPerMilli;
    return std::chrono::milliseconds(std::min<Int128>(millis, INT64_MAX));
  }
  return std::nullopt;
}

// Java has no "kib".
bool IsSize(std::string_view text, const ValueRule& rule) {
  return IsWithin(ParseByteSize(Trim(text)), rule) && !AsciiLower(Trim(text)).ends_with("ib");
}

bool IsLevelMap(std::string_view text) {
  return std::ranges::all_of(Split(text, ','), [](std::string_view entry) {
    const std::vector<std::string_view> parts = Split(entry, ':');
    return parts.size() == 2 && ParseInt64(Trim(parts[0])) && !Trim(parts[1]).empty();
  });
}

bool IsUri(std::string_view text) { return text.find(":/") != std::string_view::npos; }

bool IsWeight(std::string_view text) {
  return IsWithin(ParseInt64(Trim(text)), option_values::kPositiveInt);
}

std::string DescribeIntegers(const ValueRule& rule) {
  if (rule.min == INT64_MIN) return "an integer";
  if (rule.max == INT64_MAX) return fmt::format("an integer of at least {}", rule.min);
  return fmt::format("an integer from {} to {}", rule.min, rule.max);
}

std::string DescribeSizes(const ValueRule& rule) {
  if (rule.max == INT64_MAX) return "a size such as 64 mb";
  return fmt::format("a size such as 64 kb, of at most {} mb", rule.max >> 20);
}

}  // namespace

bool IsOneOf(std::string_view value, std::string_view choices) {
  if (choices.empty()) return value.empty();
  return std::ranges::any_of(Split(choices, '|'), [&](std::string_view choice) {
    return EqualsIgnoreCase(value, choice);
  });
}

std::optional<std::int64_t> ParseStatsMode(const Schema& schema, const std::string& key) {
  constexpr std::string_view kTruncate = "truncate(";
  const std::string mode = AsciiLower(schema.Option(key).value_or("truncate(16)"));
  if (mode == "none") return std::nullopt;
  if (mode == "counts") return 0;
  if (mode == "full") return std::numeric_limits<std::int64_t>::max();
  if (mode.starts_with(kTruncate) && mode.ends_with(')')) {
    const auto length =
        ParseInt64(mode.substr(kTruncate.size(), mode.size() - kTruncate.size() - 1));
    if (length > 0) return length;
  }
  throw InvalidArgument("option {} is \"{}\", not none, counts, full or truncate(N)", key, mode);
}

std::optional<std::chrono::milliseconds> DurationOption(const Schema& schema,
                                                        const std::string& key) {
  const std::optional<std::string_view> value = schema.Option(key);
  if (!value) return std::nullopt;
  CheckOptionValue(schema, key, option_values::kDuration);
  return ParseDuration(*value);
}

void CheckOptionValue(const Schema& schema, const std::string& key, const ValueRule& rule) {
  const std::string& value = schema.options.at(key);
  const auto require = [&](bool holds, std::string_view expected) {
    if (!holds)
      throw InvalidArgument("option {} must be {}, not \"{:.200}\"", key, expected, value);
  };
  using enum ValueRule::Type;
  switch (rule.type) {
    case kText:
      return;
    case kName:
      return require(!Trim(value).empty(), "given a value, or be unset");
    case kChoice:
      if (!rule.reason.empty() && (value.empty() || !IsOneOf(value, rule.choices))) {
        throw InvalidArgument("option {} cannot be set to \"{:.200}\": {}", key, value,
                              rule.reason);
      }
      return require(IsOneOf(value, rule.choices),
                     fmt::to_string(fmt::join(Split(rule.choices, '|'), " or ")));
    case kInteger:
      return require(IsWithin(ParseInt64(value), rule), DescribeIntegers(rule));
    case kIntegerOrAuto:
      return require(value == "auto" || IsWithin(ParseInt64(value), rule),
                     DescribeIntegers(rule) + ", or auto");
    case kReal:
      return require(ParseReal(value).has_value(), "a number");
    case kFraction:
      return require(ParseReal(value) > 0 && ParseReal(value) <= 1, "above 0 and at most 1");
    case kSize:
      return require(IsSize(value, rule), DescribeSizes(rule));
    case kDuration:
      return require(ParseDuration(value).has_value(),
                     "a duration such as 30 s, 10 min, 1 h or 7 d");
    case kLevelMap:
      return require(IsLevelMap(value), "levels and their values, such as 0:lz4,1:zstd");
    case kStatsMode:
      ParseStatsMode(schema, key);
      return;
    case kMetric:
      MetricOption({key, value});
      return;
    case kUris:
      return require(std::ranges::all_of(Split(value, ','), IsUri), "URIs such as s3://lake/files");
    case kWeights:
      return require(!value.empty() && std::ranges::all_of(Split(value, ','), IsWeight),
                     "positive integers, such as 10,5");
    case kColumns:
      require(!value.empty(), "the names of columns");
      for (const std::string_view name : Split(value, ',')) {
        if (schema.FindByName(Trim(name)) != nullptr) continue;
        throw InvalidArgument("option {} names \"{:.200}\", which is not a column", key, name);
      }
      return;
  }
}

}  // namespace lakesift
