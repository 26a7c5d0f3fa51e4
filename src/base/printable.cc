#include "lakesift/printable.h"

#include <fmt/format.h>

#include "base/utf8.h"

namespace lakesift {
namespace {

bool IsControl(std::int32_t code_point) {
  const auto within = [&](int first, int last) {
    return code_point >= first && code_point <= last;
  };
  return within(0, 0x1F) || within(0x7F, 0x9F) || within(0x2028, 0x202E) || within(0x2066, 0x2069);
}

std::string Escape(std::int32_t code_point) {
  if (code_point == '\n') return "\\n";
  if (code_point == '\r') return "\\r";
  if (code_point == '\t') return "\\t";
  return fmt::format("\\u{:04x}", code_point);
}

}  // namespace

std::string EscapeControls(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const CodePoint first = FirstCodePoint(text);
    if (IsControl(first.value)) {
      escaped += Escape(first.value);
    } else {
      escaped += text.substr(0, first.size);
    }
    text.remove_prefix(first.size);
  }
  return escaped;
}

}  // namespace lakesift
