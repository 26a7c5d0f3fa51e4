// UTF-8, validated by Arrow and decoded by utf8proc. Every function is safe on invalid bytes.
#pragma once

#include <cstddef>
#include <cstdint>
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

bool IsValidUtf8(std::string_view text);

// A decoded code point or, by default, one byte that is not valid UTF-8.
struct CodePoint {
  std::int32_t value = -1;
  std::size_t size = 1;  // In bytes.

  bool is_valid() const { return value >= 0; }
};

// `text` is not empty.
CodePoint FirstCodePoint(std::string_view text);
std::size_t CountCodePoints(std::string_view text);
void AppendCodePoint(std::int32_t value, std::string& out);

// Maps each code point to its one lower-case code point. Invalid bytes are kept.
void AppendLowerCase(std::string_view text, std::string& out);

}  // namespace lakesift
