#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lakesift::ingest {

bool IsUtf8(std::string_view text);
void AppendUtf8(char32_t code_point, std::string& out);

// Turns UTF-8, UTF-16 or Windows-1252 into UTF-8, a piece at a time. Without a byte-order mark,
// zero bytes show UTF-16, and the first bytes beyond ASCII decide between the other two.
class TextDecoder {
 public:
  // Moves the whole characters at the start of `bytes` to `out`. Throws BadValue, with the text
  // before the fault in `out`.
  void Decode(std::string& bytes, bool last, std::string& out);

 private:
  enum class Encoding : std::uint8_t { kUnknown, kAscii, kUtf8, kUtf16Le, kUtf16Be, kWindows1252 };

  void Detect(std::string& bytes);
  std::size_t DecodeBytes(std::string_view bytes, bool last, std::string& out);
  std::size_t DecodeUtf16(std::string_view bytes, std::string& out) const;
  void DecodeHighBytes(std::string_view run, std::string& out);

  Encoding encoding_ = Encoding::kUnknown;
};

}  // namespace lakesift::ingest
