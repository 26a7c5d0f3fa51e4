// The layouts of compressed IVF files, for both readers and writers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/byte_reader.h"
#include "lakesift/metric.h"
#include "vector/distance.h"

namespace lakesift {

// IVF-SQ and IVF-RQ store a list in blocks of this many rows, the last perhaps shorter. Within a
// block the row varies fastest.
inline constexpr std::size_t kStoredBlockRows = 32;

inline constexpr std::uint32_t kSqBits = 8;
inline constexpr std::uint32_t kSqFlags = 0b11;
inline constexpr int kSqTopLevel = 255;

inline constexpr std::uint32_t kRqFlags = 0b111;
inline constexpr std::uint32_t kRqRotationType = 2;
inline constexpr std::uint32_t kRqFactorLayout = 3;
inline constexpr int kMaxRqBits = 8;

// An IVF-RQ list is the bit planes of all its rows, top bit first, and then their factors: add and
// scale for the top bit and, if there are more bits, its error, and add and scale for all bits.
struct RqLayout {
  std::size_t padded_dimension = 0;
  std::size_t bits = 0;

  std::size_t plane_bytes() const { return padded_dimension / 8; }
  std::size_t code_bytes() const { return bits * plane_bytes(); }
  std::size_t factor_count() const { return bits == 1 ? 2 : 5; }
  std::size_t row_bytes() const { return code_bytes() + factor_count() * sizeof(float); }
  // The level that stands for zero.
  float middle_level() const { return static_cast<float>((1 << bits) - 1) / 2; }
};

// How much a distance falls as the dot product of the two vectors grows by one.
inline float DotWeight(Metric metric) { return metric == Metric::kL2 ? 2 : 1; }

// The part of an estimate that a list's rows share. Cosine is taken as half the squared distance,
// which between vectors of length 1 is 1 - cos.
inline float DistanceToCentroid(Metric metric, const float* query, const float* centroid,
                                std::size_t dimension) {
  const bool cosine = metric == Metric::kCosine;
  float distance = 0;
  Distances(cosine ? Metric::kL2 : metric, {&query, 1}, {centroid, dimension, 1}, &distance);
  return cosine ? distance / 2 : distance;
}

inline std::int64_t ReadVectorCount(ByteReader& in) {
  const auto count = in.ReadLe<std::int64_t>("the vector count");
  if (count < 0) throw in.Corrupt("the vector count is {}", count);
  return count;
}

}  // namespace lakesift
