// Builds Arrow buffers from lakesift's Buffer, not from Arrow's pool, which keeps freed memory.
// They are followed by kBufferPadding readable bytes.
#pragma once

#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <span>

#include "base/buffer.h"

namespace lakesift {

// The most bytes of a string array, and the most elements of a list array.
inline constexpr std::int64_t kMaxArrayOffset = std::numeric_limits<std::int32_t>::max() - 1;

template <typename T>
class ArrayBuffer {
 public:
  const T* data() const { return memory_.data(); }
  T& operator[](std::size_t i) { return memory_[i]; }
  const T& operator[](std::size_t i) const { return memory_[i]; }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return memory_.bytes(); }

  void Reserve(std::size_t capacity) {
    if (capacity > memory_.size()) Reallocate(capacity);
  }

  // Adds `count` elements for the caller to fill.
  T* Extend(std::size_t count) {
    if (size_ + count > memory_.size() || memory_.data() == nullptr) {
      Reallocate(std::max(size_ + count, 2 * size_));
    }
    size_ += count;
    return memory_.data() + (size_ - count);
  }

  void Append(T value) { *Extend(1) = value; }
  void Append(std::span<const T> values) { std::ranges::copy(values, Extend(values.size())); }

  std::shared_ptr<arrow::Buffer> Finish() && {
    if (memory_.data() == nullptr || memory_.size() > size_ + size_ / 8) Reallocate(size_);
    return std::make_shared<Owner>(std::move(memory_), size_);
  }

 private:
  class Owner : public arrow::Buffer {
   public:
    Owner(lakesift::Buffer<T> memory, std::size_t size)
        : arrow::Buffer(reinterpret_cast<const std::uint8_t*>(memory.data()),
                        static_cast<std::int64_t>(size * sizeof(T))),
          memory_(std::move(memory)) {
      capacity_ = static_cast<std::int64_t>(memory_.bytes());
    }

   private:
    lakesift::Buffer<T> memory_;
  };

  void Reallocate(std::size_t capacity) {
    Buffer<T> other(std::max<std::size_t>(capacity, 1));
    std::copy_n(memory_.data(), size_, other.data());
    memory_ = std::move(other);
  }

  Buffer<T> memory_;
  std::size_t size_ = 0;
};

class BitmapBuffer {
 public:
  std::int64_t size() const { return size_; }

  void Append(bool bit, std::int64_t count = 1) {
    const std::size_t added = static_cast<std::size_t>(size_ + count + 7) / 8 - bytes_.size();
    std::memset(bytes_.Extend(added), 0, added);
    if (bit) arrow::bit_util::SetBitsTo(&bytes_[0], size_, count, true);
    size_ += count;
  }

  std::shared_ptr<arrow::Buffer> Finish() && { return std::move(bytes_).Finish(); }

 private:
  ArrayBuffer<std::uint8_t> bytes_;
  std::int64_t size_ = 0;
};

// An array's validity, which takes no memory until there is a null.
class ValidityBuffer {
 public:
  std::int64_t size() const { return size_; }
  std::int64_t null_count() const { return null_count_; }

  void Append(bool valid, std::int64_t count = 1) {
    if (!valid) {
      bits_.Append(true, size_ - bits_.size());
      bits_.Append(false, count);
      null_count_ += count;
    }
    size_ += count;
  }

  // Null if every value is valid. The counts stay readable.
  std::shared_ptr<arrow::Buffer> Finish() {
    if (null_count_ == 0) return nullptr;
    bits_.Append(true, size_ - bits_.size());
    return std::move(bits_).Finish();
  }

 private:
  BitmapBuffer bits_;
  std::int64_t size_ = 0;
  std::int64_t null_count_ = 0;
};

}  // namespace lakesift
