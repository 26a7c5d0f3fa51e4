#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "lakesift/error.h"

namespace lakesift::ingest {

// Why a value cannot be stored. Callers that know where it came from turn it into an Error.
class BadValue : public std::runtime_error {
 public:
  template <typename... Args>
  explicit BadValue(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}

  // The same fault, at a position in an array.
  BadValue At(std::int64_t position) const {
    BadValue moved = *this;
    moved.index_ = position;
    return moved;
  }
  std::int64_t index() const { return index_; }

 private:
  std::int64_t index_ = 0;
};

// `row` counts from 0. `line` is 0 outside text files.
Error BadRow(std::string_view source, std::int64_t line, std::int64_t row, std::string_view column,
             std::string_view reason);

// The start of a text in quotes, on one line.
std::string Excerpt(std::string_view text);

}  // namespace lakesift::ingest
