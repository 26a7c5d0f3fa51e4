// Values to text and back, as Java Paimon's casts spell them. Nothing means that Java would fail,
// or that it reads the text by a rule that is not followed here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

inline constexpr std::int64_t kNanosPerMilli = 1'000'000;
inline constexpr std::int64_t kNanosPerSecond = 1'000 * kNanosPerMilli;
inline constexpr std::int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

std::optional<std::string> FormatAsJava(const Value& value, const DataType& type);

// `type` is neither a string nor a binary. A number with too many digits for a DECIMAL is NULL.
std::optional<Value> ParseAsJava(std::string_view text, const DataType& type);

}  // namespace lakesift
