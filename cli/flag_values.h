// Reads the text after a flag. Each throws std::invalid_argument, saying what it expected.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arguments.h"
#include "lakesift/parameter.h"

namespace lakesift::cli {

std::int64_t ParseInteger(std::string_view text);
int ParseThreads(std::string_view text);
double ParseNumber(std::string_view text);
Format ParseFormat(std::string_view text);
// By the extension, if that names one.
std::optional<Format> FormatOfFile(const std::string& path);
// "a, b". The empty text is the empty list.
std::vector<std::string> ParseNames(std::string_view text);
std::vector<std::int64_t> ParseIntegers(std::string_view text);
// "0.7,0.3": the vector route's, and the text route's.
RouteWeights ParseWeights(std::string_view text);
// Adds "KEY=VALUE".
void ParseOption(std::string_view text, OptionMap& options);
// Adds "a, b" to the key's columns.
void ParseKey(std::string_view text, std::vector<std::string>& key);
// Adds "COLUMN=VALUE". NULL is no value, and an SQL string in 'quotes' is its text.
void ParseAssignment(std::string_view text, Assignments& assignments);
// "NAME" to drop a column, "OLD=NEW" to rename one, and otherwise "NAME=TYPE".
ColumnChange ParseColumnChange(ColumnChange::Kind kind, std::string_view text);
// "7d", in ms, s, m or min, h, d or w. Only 0 needs no unit.
std::chrono::milliseconds ParseDuration(std::string_view text);
// "2024-05-01T12:00:00Z", "2024-05-01 14:00:00.250+02:00", or milliseconds since 1970.
std::chrono::sys_time<std::chrono::milliseconds> ParseInstant(std::string_view text);
// A number, true, false or null as such, and anything else as text. 'Quotes' force text.
Parameter ParseParameter(std::string_view text);
// The items of a JSON array of scalars. Nothing for any other text.
std::optional<ParameterList> ParseList(std::string_view text);

}  // namespace lakesift::cli
