// `->` and `->>` on JSON text.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace lakesift {

// An object's key, or a position in an array from 0.
using JsonStep = std::variant<std::string, std::int64_t>;

// The value at `path` as JSON without spaces. If `as_text`, a string comes without its quotes and
// escapes, and null gives nothing. Nothing also if there is no such value, or `json` is not valid.
// Of keys that repeat, the first counts.
std::optional<std::string> ExtractJson(std::string_view json, std::span<const JsonStep> path,
                                       bool as_text);

}  // namespace lakesift
