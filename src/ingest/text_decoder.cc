#include "ingest/text_decoder.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>

#include "ingest/bad_value.h"

namespace lakesift::ingest {
namespace {

using std::string_view_literals::operator""sv;

// Bytes 0x80 to 0x9F. Zero marks those that are unassigned, and 0x83, which starts Japanese
// katakana far more often than it means a florin.
constexpr std::array<char16_t, 32> kWindows1252 = {
    0x20AC, 0,      0x201A, 0,      0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
    0x2039, 0x0152, 0,      0x017D, 0,      0,      0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
    0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0,      0x017E, 0x0178};
// Western words do not have more accented letters in a row; Cyrillic and Asian ones do.
constexpr std::size_t kMaxWesternRun = 3;

bool IsHigh(char byte) { return (byte & 0x80) != 0; }

BadValue UnknownEncoding() {
  return BadValue("the text is not all UTF-8, UTF-16 or Windows-1252; save the file as UTF-8");
}

// How many bytes at the end may belong to a character that the next piece completes.
std::size_t UnfinishedBytes(std::string_view bytes) {
  for (std::size_t size = 1; size <= std::min<std::size_t>(4, bytes.size()); ++size) {
    const char byte = bytes[bytes.size() - size];
    if (!IsHigh(byte)) break;
    if ((byte & 0x40) != 0) return size;
  }
  return 0;
}

}  // namespace

bool IsUtf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

void AppendUtf8(char32_t code_point, std::string& out) {
  if (code_point < 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  const int trailing = 1 + (code_point >= 0x800 ? 1 : 0) + (code_point >= 0x10000 ? 1 : 0);
  out += static_cast<char>((0xFF80 >> trailing) | (code_point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    out += static_cast<char>(0x80 | ((code_point >> (6 * i)) & 0x3F));
  }
}

void TextDecoder::Decode(std::string& bytes, bool last, std::string& out) {
  if (encoding_ == Encoding::kUnknown) Detect(bytes);
  const bool wide = encoding_ == Encoding::kUtf16Le || encoding_ == Encoding::kUtf16Be;
  bytes.erase(0, wide ? DecodeUtf16(bytes, out) : DecodeBytes(bytes, last, out));
  if (last && !bytes.empty()) throw BadValue("the file ends in the middle of a character");
}

void TextDecoder::Detect(std::string& bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    throw UnknownEncoding();
  }
  encoding_ = Encoding::kAscii;
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    encoding_ = Encoding::kUtf8;
    bytes.erase(0, 3);
  } else if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    encoding_ = bytes[0] == '\xFF' ? Encoding::kUtf16Le : Encoding::kUtf16Be;
    bytes.erase(0, 2);
  } else if (bytes.size() >= 4 && (bytes[0] == 0) != (bytes[1] == 0) &&
             (bytes[0] == 0) == (bytes[2] == 0) && (bytes[1] == 0) == (bytes[3] == 0)) {
    encoding_ = bytes[1] == 0 ? Encoding::kUtf16Le : Encoding::kUtf16Be;
  } else if (std::string_view(bytes).substr(0, 8).find('\0') != std::string_view::npos) {
    throw BadValue("the file is not text, Parquet, Arrow, .npy or .fvecs");
  }
}

std::size_t TextDecoder::DecodeBytes(std::string_view bytes, bool last, std::string& out) {
  if (!last) bytes.remove_suffix(UnfinishedBytes(bytes));
  if (encoding_ != Encoding::kWindows1252 && IsUtf8(bytes)) {
    out += bytes;
    if (encoding_ == Encoding::kAscii && std::ranges::any_of(bytes, IsHigh)) {
      encoding_ = Encoding::kUtf8;
    }
    return bytes.size();
  }
  for (auto at = bytes.begin(); at != bytes.end();) {
    const auto high = std::find_if(at, bytes.end(), IsHigh);
    out.append(at, high);
    at = std::find_if_not(high, bytes.end(), IsHigh);
    if (high != at) DecodeHighBytes({high, at}, out);
  }
  return bytes.size();
}

void TextDecoder::DecodeHighBytes(std::string_view run, std::string& out) {
  const Encoding found = IsUtf8(run) ? Encoding::kUtf8 : Encoding::kWindows1252;
  if (encoding_ == Encoding::kAscii) encoding_ = found;
  if (encoding_ != found) throw UnknownEncoding();
  if (found == Encoding::kUtf8) {
    out += run;
    return;
  }
  if (run.size() > kMaxWesternRun) throw UnknownEncoding();
  for (const char c : run) {
    const auto byte = static_cast<unsigned char>(c);
    const char32_t code_point = byte < 0xA0 ? kWindows1252[byte - 0x80] : byte;
    if (code_point == 0) throw UnknownEncoding();
    AppendUtf8(code_point, out);
  }
}

std::size_t TextDecoder::DecodeUtf16(std::string_view bytes, std::string& out) const {
  const std::size_t high = encoding_ == Encoding::kUtf16Le ? 1 : 0;
  const auto unit = [&](std::size_t at) -> char32_t {
    return static_cast<unsigned char>(bytes[at + high]) << 8 |
           static_cast<unsigned char>(bytes[at + 1 - high]);
  };
  std::size_t at = 0;
  for (; at + 2 <= bytes.size(); at += 2) {
    char32_t code_point = unit(at);
    if ((code_point & 0xF800) == 0xD800) {
      if (at + 4 > bytes.size()) break;
      at += 2;
      if (code_point >= 0xDC00 || (unit(at) & 0xFC00) != 0xDC00) throw UnknownEncoding();
      code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    AppendUtf8(code_point, out);
  }
  return at;
}

}  // namespace lakesift::ingest
