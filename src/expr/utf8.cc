#include "expr/utf8.h"

#include <utf8proc.h>

#include <array>

namespace lakesift {
namespace {

bool IsAscii(char byte) { return static_cast<unsigned char>(byte) < 0x80U; }

// Returns the code point's length, or zero if `text` does not begin with one.
std::size_t Decode(std::string_view text, utf8proc_int32_t& code_point) {
  const utf8proc_ssize_t length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                       static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  return length < 0 ? 0 : static_cast<std::size_t>(length);
}

}  // namespace

std::size_t ValidUtf8Length(std::string_view text) {
  std::size_t offset = 0;
  while (offset < text.size()) {
    utf8proc_int32_t code_point = 0;
    const std::size_t length = IsAscii(text[offset]) ? 1 : Decode(text.substr(offset), code_point);
    if (length == 0) break;
    offset += length;
  }
  return offset;
}

void AppendLowerCase(std::string_view text, std::string& out) {
  while (!text.empty()) {
    const char first = text.front();
    utf8proc_int32_t code_point = 0;
    const std::size_t length = IsAscii(first) ? 0 : Decode(text, code_point);
    if (length == 0) {
      out.push_back(first >= 'A' && first <= 'Z' ? static_cast<char>(first - 'A' + 'a') : first);
      text.remove_prefix(1);
      continue;
    }
    std::array<utf8proc_uint8_t, 4> lower{};
    const utf8proc_ssize_t size = utf8proc_encode_char(utf8proc_tolower(code_point), lower.data());
    out.append(reinterpret_cast<const char*>(lower.data()), static_cast<std::size_t>(size));
    text.remove_prefix(length);
  }
}

}  // namespace lakesift
