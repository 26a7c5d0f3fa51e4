// A set of fixed-width values, arranged for testing whole arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "expr/kernels.h"

namespace lakesift {

// The key of a floating-point value; see kFloatNanKey.
std::int32_t KeyOf(float value);
std::int64_t KeyOf(double value);

class KeySet {
 public:
  // `ranges` ascend. They may touch, overlap, be empty or reach beyond the type's keys.
  KeySet(TypeKind type, std::vector<KeyRange> ranges);

  // Overwrites a bit for each value. The bits past the last may hold anything.
  void Mark(const void* values, std::size_t count, std::span<std::uint64_t> words) const;

 private:
  void FillBuckets();
  template <typename T>
  void MarkByBuckets(const void* values, std::size_t count, std::span<std::uint64_t> words) const;

  TypeKind type_;
  std::vector<KeyRange> ranges_;
  // A prefilter for many ranges: one bit for each bucket of 2^shift_ keys, counted from the lowest
  // key, set if any of them is in the set. A last, clear bit stands for all keys beyond the
  // buckets.
  std::vector<std::uint64_t> buckets_;
  std::size_t bucket_count_ = 0;
  int shift_ = 0;
};

}  // namespace lakesift
