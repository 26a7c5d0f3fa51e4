// The values that an option may be given. They are no more than Java Paimon parses, which takes no
// space around a number, a boolean or a choice.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "types/schema.h"

namespace lakesift {

struct ValueRule {
  enum class Type : std::uint8_t {
    kText,
    kName,  // Any text but a blank.
    kChoice,
    kInteger,
    kIntegerOrAuto,
    kReal,
    kFraction,
    kSize,
    kDuration,
    kLevelMap,  // "0:lz4,1:zstd".
    kStatsMode,
    kMetric,
    // Comma-separated lists.
    kColumns,
    kUris,
    kWeights,
  };

  Type type = Type::kText;
  std::int64_t min = 0;  // These two bound integers and sizes.
  std::int64_t max = std::numeric_limits<std::int64_t>::max();
  std::string_view choices;  // Separated by '|', in lower case.
  std::string_view reason;   // Why Paimon's other values are not among the choices.
};

namespace option_values {

constexpr ValueRule Between(std::int64_t min, std::int64_t max) {
  return {ValueRule::Type::kInteger, min, max};
}
constexpr ValueRule OneOf(std::string_view choices) {
  return {.type = ValueRule::Type::kChoice, .choices = choices};
}
constexpr ValueRule Only(std::string_view choices, std::string_view reason) {
  return {.type = ValueRule::Type::kChoice, .choices = choices, .reason = reason};
}
constexpr ValueRule Never(std::string_view reason) { return Only({}, reason); }

inline constexpr ValueRule kText;
inline constexpr ValueRule kName{ValueRule::Type::kName};
inline constexpr ValueRule kBoolean = OneOf("true|false");
inline constexpr ValueRule kInt = Between(INT32_MIN, INT32_MAX);
inline constexpr ValueRule kLong = Between(INT64_MIN, INT64_MAX);
inline constexpr ValueRule kPositiveInt = Between(1, INT32_MAX);
inline constexpr ValueRule kPositiveLong = Between(1, INT64_MAX);
inline constexpr ValueRule kReal{ValueRule::Type::kReal};
inline constexpr ValueRule kFraction{ValueRule::Type::kFraction};  // Above 0, and at most 1.
inline constexpr ValueRule kSize{ValueRule::Type::kSize};
inline constexpr ValueRule kPositiveSize{ValueRule::Type::kSize, 1};
inline constexpr ValueRule kDuration{ValueRule::Type::kDuration};
inline constexpr ValueRule kLevelMap{ValueRule::Type::kLevelMap};
inline constexpr ValueRule kStatsMode{ValueRule::Type::kStatsMode};
inline constexpr ValueRule kColumns{ValueRule::Type::kColumns};
inline constexpr ValueRule kUris{ValueRule::Type::kUris};
inline constexpr ValueRule kWeights{ValueRule::Type::kWeights};

}  // namespace option_values

// Whether `value` is one of the '|'-separated `choices`, in any letter case.
bool IsOneOf(std::string_view value, std::string_view choices);

// The length of bounds that the option `key` asks for, or nothing for no statistics at all.
std::optional<std::int64_t> ParseStatsMode(const Schema& schema, const std::string& key);

// Nothing if the option is not set. Throws kInvalidArgument, naming it, if it is not a duration.
std::optional<std::chrono::milliseconds> DurationOption(const Schema& schema,
                                                        const std::string& key);

// Throws kInvalidArgument, naming the option, unless the schema's value for it satisfies the rule.
void CheckOptionValue(const Schema& schema, const std::string& key, const ValueRule& rule);

}  // namespace lakesift
