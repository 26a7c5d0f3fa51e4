// Turns a list's mask into row numbers. Compressed lists are cached row by row, so that a scan
// touches only the memory of the rows that it scores.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace lakesift {

// The allowed rows of a list, ascending, a batch at a time.
class RowPicker {
 public:
  // A batch is followed by this many repeats of its last row, so a kernel needs no tail loop.
  static constexpr std::size_t kPadding = 64;
  // The most rows in a batch, with its padding.
  static constexpr std::size_t kCapacity = 640;

  // A null `mask` allows all `count` rows. Row i's codes start at codes + i * row_bytes.
  RowPicker(const std::uint64_t* mask, std::size_t count, const std::uint8_t* codes,
            std::size_t row_bytes)
      : mask_(mask), count_(count), codes_(codes), row_bytes_(row_bytes) {}

  // Moves to the next batch and returns its size, which is 0 at the end.
  std::size_t Next() {
    std::size_t size = 0;
    for (; next_ < count_ && size < kBatch; next_ += 64) {
      const std::size_t rows = std::min<std::size_t>(64, count_ - next_);
      const std::uint64_t all = ~std::uint64_t{0} >> (64 - rows);
      std::uint64_t word = mask_ == nullptr ? all : mask_[next_ / 64] & all;
      const auto first = static_cast<std::uint32_t>(next_);
      if (word == all) {
        for (std::uint32_t i = 0; i < 64; ++i) rows_[size + i] = first + i;
        size += rows;
        continue;
      }
      for (; word != 0; word &= word - 1) {
        const std::uint32_t row = first + static_cast<std::uint32_t>(std::countr_zero(word));
        // The CPU cannot predict scattered rows.
        __builtin_prefetch(codes_ + row * row_bytes_);
        __builtin_prefetch(codes_ + (row + 1) * row_bytes_ - 1);
        rows_[size++] = row;
      }
    }
    if (size != 0) std::fill_n(&rows_[size], kPadding, std::uint32_t{rows_[size - 1]});
    return size;
  }

  const std::uint32_t* rows() const { return rows_.data(); }

 private:
  static constexpr std::size_t kBatch = kCapacity - kPadding - 64;

  const std::uint64_t* mask_;
  std::size_t count_;
  const std::uint8_t* codes_;
  std::size_t row_bytes_;
  std::size_t next_ = 0;
  std::array<std::uint32_t, kCapacity> rows_;
};

}  // namespace lakesift
