// Lists of numbers as JSON, Python, numpy, PyTorch and Postgres print them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lakesift::ingest {

// Replaces `items` by the list's items, which point into `text`. Brackets are optional. Throws
// BadValue if the list is malformed or was abbreviated with "...".
void SplitList(std::string_view text, std::vector<std::string_view>& items);

// A list, or float32 in base64. Throws BadValue.
std::vector<float> ReadFloats(std::string_view text);

enum class ListLook : std::uint8_t { kNone, kEmpty, kIntegers, kFractions };

// Whether a text looks like a list of numbers, and of which kind. Only its first items are parsed.
ListLook LookAtList(std::string_view text);

}  // namespace lakesift::ingest
