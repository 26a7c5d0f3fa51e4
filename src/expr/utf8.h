// Code points in UTF-8. Every function is safe on invalid bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace lakesift {

constexpr bool IsUtf8Continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

// The end of the code point at `offset`, which is inside `text`.
constexpr std::size_t NextCodePoint(std::string_view text, std::size_t offset) {
  ++offset;
  while (offset < text.size() && IsUtf8Continuation(text[offset])) ++offset;
  return offset;
}

// The start of the code point that ends at `offset`, which is above zero.
constexpr std::size_t PreviousCodePoint(std::string_view text, std::size_t offset) {
  --offset;
  while (offset > 0 && IsUtf8Continuation(text[offset])) --offset;
  return offset;
}

// The length of the longest prefix that is valid UTF-8.
std::size_t ValidUtf8Length(std::string_view text);
inline bool IsValidUtf8(std::string_view text) { return ValidUtf8Length(text) == text.size(); }

// Maps each code point to its one lower-case code point. Invalid bytes are kept.
void AppendLowerCase(std::string_view text, std::string& out);

}  // namespace lakesift
