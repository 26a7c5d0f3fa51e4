// Vectors as embedding services send them: little-endian float32 in base64.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace lakesift::ingest {

// How many floats the text would decode to. 0 for a number, and for what is not such base64.
std::size_t CountBase64Floats(std::string_view text);

// For a text that has some. Throws BadValue if they are plainly other bytes, such as float64.
std::vector<float> ReadBase64Floats(std::string_view text);

}  // namespace lakesift::ingest
