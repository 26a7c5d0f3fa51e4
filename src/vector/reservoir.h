#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

#include "base/buffer.h"
#include "vector/distance.h"

namespace lakesift {

// A uniform sample, in random order, of a stream of vectors.
class Reservoir {
 public:
  Reservoir(std::size_t capacity, std::size_t dimension)
      : capacity_(capacity), dimension_(dimension), values_(capacity * dimension) {}

  void Add(VectorRows vectors) {
    for (std::size_t i = 0; i < vectors.count; ++i, ++seen_) {
      const std::size_t place = random_() % (seen_ + 1);
      if (place >= capacity_) continue;
      if (place < seen_ && seen_ < capacity_) std::copy_n(at(place), dimension_, at(seen_));
      std::copy_n(vectors.row(i), dimension_, at(place));
    }
  }

  std::int64_t seen() const { return static_cast<std::int64_t>(seen_); }
  VectorRows First(std::size_t count) const {
    return {values_.data(), dimension_, std::min({count, capacity_, seen_})};
  }

 private:
  float* at(std::size_t place) { return values_.data() + place * dimension_; }

  std::size_t capacity_;
  std::size_t dimension_;
  Buffer<float> values_;
  std::size_t seen_ = 0;
  std::mt19937_64 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): builds must repeat.
};

}  // namespace lakesift
