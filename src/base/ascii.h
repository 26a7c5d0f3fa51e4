// ASCII character classes. Unlike those of <cctype> they ignore the locale and take any char.
#pragma once

namespace lakesift {

constexpr bool IsDigit(int c) { return c >= '0' && c <= '9'; }
constexpr bool IsLetter(int c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool IsAscii(char c) { return static_cast<unsigned char>(c) < 0x80U; }
constexpr char ToLower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

}  // namespace lakesift
