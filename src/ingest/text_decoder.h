#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace lakesift::ingest {

// Turns a file's bytes into UTF-8, a piece at a time.
class TextDecoder {
 public:
  // A byte-order mark in `head`, the file's first bytes, names the encoding. Without one `given`
  // does, and if that is empty it is UTF-8. Throws kInvalidArgument for an unknown encoding, and
  // BadValue if the bytes are not text.
  TextDecoder(std::string_view head, std::string_view given);

  // Moves the whole characters at the start of `bytes` to `out`. Throws BadValue, with the text
  // before the fault in `out`.
  void Decode(std::string& bytes, bool last, std::string& out);

 private:
  std::string encoding_;
  std::size_t mark_bytes_ = 0;  // Still to be skipped.
  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter_;
};

}  // namespace lakesift::ingest
