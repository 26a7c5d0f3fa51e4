#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>

#include "types/arrow_types.h"

namespace lakesift::ingest {

// Opens a file for Arrow's readers. Every read runs on the caller's thread, because Arrow's pools
// do not survive fork.
std::shared_ptr<arrow::io::RandomAccessFile> OpenUserFile(const std::string& path);

// Up to `size` bytes from the start of a file.
std::string ReadHead(const std::string& path, std::int64_t size);

inline constexpr const char* kConverting = "converting a column";

// A failure to read or convert what a user supplied is the user's to mend.
inline void Check(const arrow::Status& status, std::string_view source = kConverting) {
  ThrowIfFailed(status, ErrorKind::kInvalidArgument, source);
}
template <typename T>
T Check(arrow::Result<T> result, std::string_view source = kConverting) {
  return ValueOrThrow(std::move(result), ErrorKind::kInvalidArgument, source);
}

}  // namespace lakesift::ingest
