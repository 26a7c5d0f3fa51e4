#include "base/printable.h"

#include <fmt/format.h>

#include <optional>

namespace lakesift {
namespace {

struct ControlCharacter {
  unsigned code_point = 0;
  std::size_t size = 0;  // In UTF-8.
};

std::optional<ControlCharacter> ControlAtStart(std::string_view text) {
  const auto byte = [&](std::size_t i) -> unsigned {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  const auto within = [](unsigned value, unsigned first, unsigned last) {
    return value >= first && value <= last;
  };
  if (byte(0) < 0x20 || byte(0) == 0x7F) return ControlCharacter{byte(0), 1};
  if (byte(0) == 0xC2 && within(byte(1), 0x80, 0x9F)) return ControlCharacter{byte(1), 2};
  if (byte(0) == 0xE2 && ((byte(1) == 0x80 && within(byte(2), 0xA8, 0xAE)) ||
                          (byte(1) == 0x81 && within(byte(2), 0xA6, 0xA9)))) {
    return ControlCharacter{0x2000 | (byte(1) & 0x3F) << 6 | (byte(2) & 0x3F), 3};
  }
  return std::nullopt;
}

std::string Escape(unsigned code_point) {
  if (code_point == '\n') return "\\n";
  if (code_point == '\r') return "\\r";
  if (code_point == '\t') return "\\t";
  return fmt::format("\\u{:04x}", code_point);
}

}  // namespace

std::string EscapeControls(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    if (const std::optional<ControlCharacter> control = ControlAtStart(text)) {
      escaped += Escape(control->code_point);
      text.remove_prefix(control->size);
    } else {
      escaped += text.front();
      text.remove_prefix(1);
    }
  }
  return escaped;
}

}  // namespace lakesift
