// Builds errors from format strings: `throw Corrupt("{}: bad magic", path);`.
#pragma once

#include <fmt/format.h>

#include <utility>

#include "lakesift/error.h"

namespace lakesift {

template <ErrorKind kKind>
struct ErrorMaker {
  template <typename... Args>
  [[nodiscard]] Error operator()(fmt::format_string<Args...> format, Args&&... args) const {
    return Error(kKind, fmt::format(format, std::forward<Args>(args)...));
  }
};

// NOLINTBEGIN(readability-identifier-naming): they are called like functions.
inline constexpr ErrorMaker<ErrorKind::kInvalidArgument> InvalidArgument;
inline constexpr ErrorMaker<ErrorKind::kNotFound> NotFound;
inline constexpr ErrorMaker<ErrorKind::kCorrupt> Corrupt;
inline constexpr ErrorMaker<ErrorKind::kUnsupported> Unsupported;
inline constexpr ErrorMaker<ErrorKind::kConflict> Conflict;
inline constexpr ErrorMaker<ErrorKind::kIo> IoError;
// NOLINTEND(readability-identifier-naming)

// Runs work that only fills caches. Whoever needs what it could not read will meet the error again.
template <typename Work>
void TryToPrefetch(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
  }
}

[[noreturn]] void FailCheck(const char* condition, const char* file, int line);

}  // namespace lakesift

// For the engine's own invariants, never for input. Throws kInternal.
#define LAKESIFT_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::lakesift::FailCheck(#condition, __FILE_NAME__, __LINE__))
