// Appends binary values to a std::string: the counterpart of ByteReader.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>

namespace lakesift {

template <typename T>
void AppendLe(std::string& out, T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  out.append(bytes.data(), bytes.size());
}

template <typename T>
void AppendBe(std::string& out, T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  out.append(bytes.rbegin(), bytes.rend());
}

// Unsigned LEB128.
inline void AppendVarint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

}  // namespace lakesift
