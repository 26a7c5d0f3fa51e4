#include "types/uuid.h"

#include <arrow/util/string.h>

#include <array>
#include <charconv>
#include <ranges>

#include "base/text.h"

namespace lakesift {
namespace {

constexpr std::array<std::size_t, 4> kHyphenPositions = {8, 13, 18, 23};
constexpr std::size_t kDigits = 2 * kUuidBytes;

}  // namespace

std::optional<std::string> ParseUuid(std::string_view text) {
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  if (text.size() == kDigits) return DecodeHex(text);
  if (text.size() != kDigits + kHyphenPositions.size()) return std::nullopt;
  std::string digits(text);
  for (const std::size_t position : std::views::reverse(kHyphenPositions)) {
    if (digits[position] != '-') return std::nullopt;
    digits.erase(position, 1);
  }
  return DecodeHex(digits);
}

std::string UuidText(std::string_view bytes) {
  std::string text = AsciiLower(arrow::HexEncode(bytes));
  for (const std::size_t position : kHyphenPositions) text.insert(position, 1, '-');
  return text;
}

std::optional<std::string> DecodeHex(std::string_view hex) {
  if (hex.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (const char* pair = hex.data(); pair != hex.data() + hex.size(); pair += 2) {
    unsigned char byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return std::nullopt;
    bytes.push_back(static_cast<char>(byte));
  }
  return bytes;
}

}  // namespace lakesift
