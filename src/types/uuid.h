#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace lakesift {

inline constexpr std::size_t kUuidBytes = 16;

// The bytes of a UUID in any letter case, with all its hyphens or none, bare or in braces.
std::optional<std::string> ParseUuid(std::string_view text);

// The canonical text of 16 bytes: in lower case, with hyphens. It sorts as the bytes do.
std::string UuidText(std::string_view bytes);

// Empty unless `hex` is pairs of hexadecimal digits.
std::optional<std::string> DecodeHex(std::string_view hex);

}  // namespace lakesift
