#include "ingest/text_decoder.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "base/utf8.h"
#include "ingest/bad_value.h"

namespace lakesift::ingest {
namespace {

using std::string_view_literals::operator""sv;

constexpr const char* kUtf8 = "UTF-8";
constexpr auto kFailed = static_cast<std::size_t>(-1);

// UTF-32LE comes before UTF-16LE, whose mark it starts with.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kByteOrderMarks = {{
    {"\xEF\xBB\xBF", kUtf8},
    {"\xFF\xFE\0\0"sv, "UTF-32LE"},
    {"\0\0\xFE\xFF"sv, "UTF-32BE"},
    {"\xFF\xFE", "UTF-16LE"},
    {"\xFE\xFF", "UTF-16BE"},
}};

// Takes iconv's names and Python's spellings of them: euc_kr, latin-1, utf-16-le.
iconv_t OpenConverter(const std::string& encoding) {
  std::string hyphenated = AsciiLower(encoding);
  std::ranges::replace(hyphenated, '_', '-');
  if (hyphenated == "utf8" || hyphenated == "utf-8-sig") hyphenated = kUtf8;
  std::string joined = hyphenated;
  if (const std::size_t last = joined.rfind('-'); last != std::string::npos) joined.erase(last, 1);
  for (const std::string& name : {encoding, hyphenated, joined}) {
    // To iconv, no name is the locale's encoding, and a suffix such as //IGNORE drops bytes.
    if (name.empty() || name.find('/') != std::string::npos) continue;
    iconv_t converter = iconv_open(kUtf8, name.c_str());
    if (reinterpret_cast<std::intptr_t>(converter) != -1) return converter;
  }
  throw InvalidArgument(
      "the encoding {} is unknown; set encoding (--encoding) to a name that `iconv -l` lists",
      Excerpt(encoding));
}

}  // namespace

TextDecoder::TextDecoder(std::string_view head, std::string_view given)
    : encoding_(given.empty() ? kUtf8 : given), converter_(OpenConverter(encoding_), iconv_close) {
  for (const auto& [mark, encoding] : kByteOrderMarks) {
    if (!head.starts_with(mark)) continue;
    encoding_ = encoding;
    mark_bytes_ = mark.size();
    converter_.reset(OpenConverter(encoding_));
    return;
  }
  if (given.empty() && head.substr(0, 8).find('\0') != std::string_view::npos) {
    throw BadValue(
        "the file is not text, Parquet, Arrow, .npy or .fvecs; if it is UTF-16 without a "
        "byte-order mark, set encoding (--encoding) to utf-16le or utf-16be");
  }
}

void TextDecoder::Decode(std::string& bytes, bool last, std::string& out) {
  bytes.erase(0, std::exchange(mark_bytes_, 0));
  // Validating is many times as fast as converting.
  if (encoding_ == kUtf8 && IsValidUtf8(bytes)) {
    out += bytes;
    bytes.clear();
    return;
  }
  char* in = bytes.data();
  std::size_t in_left = bytes.size();
  // With a null input, iconv gives up a letter that it held back in case an accent followed.
  const auto convert = [&](char** input) {
    int error = E2BIG;
    while (error == E2BIG) {
      std::array<char, 1 << 14> buffer;
      char* end = buffer.data();
      std::size_t room = buffer.size();
      error = iconv(converter_.get(), input, &in_left, &end, &room) == kFailed ? errno : 0;
      out.append(buffer.data(), end);
    }
    return error;
  };
  const int error = convert(&in);
  // EINVAL is a character that the next piece may complete.
  if (error != 0 && (error != EINVAL || last)) {
    throw BadValue(
        "the text is not all {}; set encoding (--encoding) to the file's, such as windows-1252, or "
        "save the file as UTF-8",
        encoding_);
  }
  bytes.erase(0, bytes.size() - in_left);
  if (last) convert(nullptr);
}

}  // namespace lakesift::ingest
