#pragma once

#include <exception>
#include <new>
#include <string_view>

#include "base/errors.h"

namespace lakesift {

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
    throw Error(kind, fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace lakesift
