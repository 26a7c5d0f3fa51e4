#include "ingest/bad_value.h"

#include "base/errors.h"
#include "base/utf8.h"

namespace lakesift::ingest {

Error BadRow(std::string_view source, std::int64_t line, std::int64_t row, std::string_view column,
             std::string_view reason) {
  const std::string place = line > 0 ? fmt::format("line {} (row {})", line, row + 1)
                                     : fmt::format("row {} (index {})", row + 1, row);
  return InvalidArgument("{}, {}, column \"{}\": {}", source, place, column, reason);
}

std::string Excerpt(std::string_view text) {
  constexpr std::size_t kMaxExcerptBytes = 60;  // Enough to find the value, and fits a line.
  std::size_t size = std::min(text.size(), kMaxExcerptBytes);
  while (size > 0 && size < text.size() && IsUtf8Continuation(text[size])) --size;
  return fmt::format("{:?}{}", text.substr(0, size), size < text.size() ? "..." : "");
}

}  // namespace lakesift::ingest
