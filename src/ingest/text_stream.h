#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ingest/text_decoder.h"
#include "lakesift/error.h"

namespace lakesift::ingest {

class CharSet {
 public:
  constexpr explicit CharSet(std::string_view members) {
    for (const char c : members) has_[static_cast<unsigned char>(c)] = true;
  }
  constexpr bool Has(char c) const { return has_[static_cast<unsigned char>(c)]; }

 private:
  std::array<bool, 256> has_{};
};

inline constexpr CharSet kLineEnds("\r\n");

inline bool IsLineEnd(int c) { return c == '\n' || c == '\r'; }
inline bool IsSpace(int c) { return c == ' ' || c == '\t' || IsLineEnd(c); }
inline std::string_view FirstLine(std::string_view text) {
  return text.substr(0, text.find_first_of("\r\n"));
}

struct TextFile {
  std::string path;
  std::string encoding;  // As the user gave it, or empty.
};

// A text file as UTF-8, whatever its encoding and compression, with its lines counted.
class TextStream {
 public:
  static constexpr int kEnd = -1;

  explicit TextStream(const TextFile& file);
  // Text that is already in memory.
  TextStream(std::string name, std::string_view text);
  TextStream(const TextStream&) = delete;
  TextStream& operator=(const TextStream&) = delete;
  ~TextStream();

  int Peek() {
    return at_ < text_.size() || Refill() ? static_cast<unsigned char>(text_[at_]) : kEnd;
  }
  int Get() {
    const int c = Peek();
    if (c == kEnd) return c;
    ++at_;
    if (c == '\n' || (c == '\r' && Peek() != '\n')) ++line_;
    return c;
  }
  bool Skip(char expected) { return Peek() == expected && Get() != kEnd; }
  // Skips the rest of the line and its end: LF, CRLF or CR.
  void SkipLine();
  // Moves text to `out` up to the first of `stops`, which must include CR and LF. Throws if `out`
  // outgrows any real row.
  void AppendUntil(const CharSet& stops, std::string& out);
  void CheckRowSize(std::size_t bytes) const;
  // Some of the text that comes next: at the start of a file, many kilobytes.
  std::string_view Upcoming();

  std::int64_t line() const { return line_; }
  // In the file as it is stored.
  std::int64_t bytes_read() const;
  std::int64_t size() const;

  Error Fail(std::string_view reason) const { return FailAt(line_, reason); }
  Error FailAt(std::int64_t line, std::string_view reason) const;

 private:
  bool Refill();

  std::string name_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> bytes_;  // Null once it has ended.
  std::string encoding_;
  std::optional<TextDecoder> decoder_;  // Made when the first bytes are known.
  std::string undecoded_;
  std::string text_;
  std::size_t at_ = 0;
  std::int64_t line_ = 1;
};

}  // namespace lakesift::ingest
