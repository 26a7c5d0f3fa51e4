// Small helpers for names and option values.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace lakesift {

std::string AsciiLower(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);  // ASCII letters only.
bool IsAnyOf(std::string_view text,
             std::initializer_list<std::string_view> words);  // Ignores case.
std::string_view Trim(std::string_view text);
// As SQL quotes it: between two of `quote`, which is doubled inside.
std::string Quote(std::string_view text, char quote);

// `true` and `false` in any case; if `loose`, also t, f, yes, no, y, n, 1 and 0.
std::optional<bool> ParseBool(std::string_view text, bool loose);
// The whole text as a decimal integer.
std::optional<std::int64_t> ParseInt64(std::string_view text);
// Paimon's sizes: "0 b", "64kb", "256 MB", "1024". Units are powers of 1,024.
std::optional<std::int64_t> ParseByteSize(std::string_view text);

// "1,234,567" and "1.2 MB", for people.
std::string WithCommas(std::int64_t number);
std::string HumanBytes(std::int64_t bytes);

// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
std::size_t EditDistance(std::string_view a, std::string_view b);
// `; did you mean "x"?` for the candidate closest to `name`, or nothing if none is close.
std::string SuggestClosest(std::string_view name, std::span<const std::string> candidates);

// A random version 4 UUID. Distinct after fork too.
std::string NewUuid();

}  // namespace lakesift
