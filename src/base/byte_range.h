#pragma once

#include <cstdint>

namespace lakesift {

// A part of a file.
struct ByteRange {
  std::int64_t offset = 0;
  std::int64_t size = 0;

  std::int64_t end() const { return offset + size; }

  friend auto operator<=>(ByteRange, ByteRange) = default;
};

}  // namespace lakesift
