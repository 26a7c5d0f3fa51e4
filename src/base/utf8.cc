#include "base/utf8.h"

#include <arrow/util/utf8.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "base/ascii.h"

namespace lakesift {

bool IsValidUtf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

CodePoint FirstCodePoint(std::string_view text) {
  if (IsAscii(text.front())) return {text.front(), 1};
  utf8proc_int32_t value = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &value);
  return size < 0 ? CodePoint() : CodePoint{value, static_cast<std::size_t>(size)};
}

std::size_t CountCodePoints(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, IsUtf8Continuation));
}

void AppendCodePoint(std::int32_t value, std::string& out) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t size = utf8proc_encode_char(value, bytes.data());
  out.append(reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(size));
}

void AppendLowerCase(std::string_view text, std::string& out) {
  while (!text.empty()) {
    const CodePoint first = FirstCodePoint(text);
    if (first.size == 1) {
      out.push_back(ToLower(text.front()));
    } else {
      AppendCodePoint(utf8proc_tolower(first.value), out);
    }
    text.remove_prefix(first.size);
  }
}

}  // namespace lakesift
