#pragma once

#include <algorithm>
#include <cstddef>

#include "base/buffer.h"

namespace lakesift {

// Working memory that is kept between calls, usually as a thread_local.
template <typename T>
class Scratch {
 public:
  // At least `size` places, holding anything. Valid until the next call.
  T* Get(std::size_t size) {
    if (size > buffer_.size()) buffer_ = Buffer<T>(std::max(size, 2 * buffer_.size()));
    return buffer_.data();
  }

 private:
  Buffer<T> buffer_;
};

}  // namespace lakesift
