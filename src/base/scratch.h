#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "base/buffer.h"

namespace lakesift {

// While one lives, its thread gets other memory from every Scratch. A caller's hook runs in the
// middle of a call and may start another, as a Python signal handler can.
class NestedScratch {
 public:
  NestedScratch() { ++depth_; }
  NestedScratch(const NestedScratch&) = delete;
  NestedScratch& operator=(const NestedScratch&) = delete;
  ~NestedScratch() { --depth_; }

  static int depth() { return depth_; }

 private:
  static inline thread_local int depth_ = 0;  // NOLINT(readability-identifier-naming)
};

// Working memory that is kept between calls, usually as a thread_local.
template <typename T>
class Scratch {
 public:
  // At least `size` places, holding anything. Valid until the next call.
  T* Get(std::size_t size) {
    Scratch* own = this;
    for (int depth = NestedScratch::depth(); depth > 0; --depth) {
      if (own->nested_ == nullptr) own->nested_ = std::make_unique<Scratch>();
      own = own->nested_.get();
    }
    Buffer<T>& buffer = own->buffer_;
    if (size > buffer.size()) buffer = Buffer<T>(std::max(size, 2 * buffer.size()));
    return buffer.data();
  }

 private:
  Buffer<T> buffer_;
  std::unique_ptr<Scratch> nested_;
};

}  // namespace lakesift
