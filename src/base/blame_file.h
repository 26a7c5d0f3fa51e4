#pragma once

#include <exception>
#include <new>
#include <string_view>

#include "base/errors.h"

namespace lakesift {

// Whether a library's message is about memory, and not the file. These three say so only in words:
// zstd, Thrift, and Arrow from inside libparquet.
inline bool ReportsFailedAllocation(std::string_view message) {
  return message.ends_with("Allocation error : not enough memory") ||
         message.find("thrift: std::bad_alloc") != std::string_view::npos ||
         message.find("Out of memory: malloc of size") != std::string_view::npos;
}

// Returns `call()`. What a library throws while it reads the file becomes an Error that names it.
template <typename Call>
auto BlameFile(ErrorKind kind, std::string_view path, const Call& call) {
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    if (ReportsFailedAllocation(error.what())) throw std::bad_alloc();
    throw Error(kind, fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace lakesift
