// Spells the values of a result.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace lakesift::cli {

// A value that is not NULL. Strings are as stored, binaries are hexadecimal, floats have the fewest
// digits that read back the same, times are ISO 8601, and nested values are JSON.
std::string ValueText(const arrow::Array& array, std::int64_t row);

// Any value as JSON. What JSON lacks (NaN, infinities, times, binaries) is a string of ValueText.
void AppendJson(std::string& out, const arrow::Array& array, std::int64_t row);
// The result has no control character, and U+FFFD for each byte that is not UTF-8.
void AppendJsonString(std::string& out, std::string_view text);

}  // namespace lakesift::cli
