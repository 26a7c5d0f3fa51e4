#pragma once

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>

namespace lakesift {

// What a caller can do about an error.
enum class ErrorKind : std::uint8_t {
  kInvalidArgument,  // Change the call.
  kNotFound,         // No such table, snapshot, tag, branch or file.
  kCorrupt,          // A file of the table is damaged; the message names it.
  kUnsupported,      // Valid Paimon that lakesift does not handle.
  kConflict,         // Another commit changed the same rows; nothing was committed.
  kIo,               // The file system failed.
  kCancelled,        // Control::should_stop returned true.
  kInternal,         // A bug in lakesift; the message says where.
};

// The only exception that lakesift throws, besides OutOfMemory and other std::bad_alloc.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

// Memory or address space ran out. The message says what the limits are, and what to lower.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}

  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // Unlike a string, it is copied without allocating.
};

}  // namespace lakesift
