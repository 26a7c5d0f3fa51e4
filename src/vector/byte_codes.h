// An 8-bit copy of a block of vectors. Scanning it reads a quarter of the bytes and gives a proven
// lower bound on each exact distance, so only the few rows that might qualify need their floats.
//
// A row is x = mean + r, with r = scale * (u + rounding) for integers u. A query's offset v is
// quantised likewise to w. Each metric's distance is a term of the query, plus one of the row,
// minus a multiple of v.r; and by Cauchy-Schwarz, v.r exceeds its estimate from w.u by at most
// |v| |r's rounding| + |v's rounding| |u|, in the units of the two scales.
#pragma once

#include <cstdint>
#include <span>

#include "base/buffer.h"
#include "vector/distance.h"

namespace lakesift {

struct ByteCodes {
  static constexpr std::size_t kGroupRows = 16;
  static constexpr std::size_t kMaxQueries = 8;

  static ByteCodes Encode(Metric metric, VectorRows rows);

  // How many bounds a query gets: the rows, rounded up to whole groups.
  std::size_t padded_count() const { return (count + kGroupRows - 1) / kGroupRows * kGroupRows; }
  std::size_t bytes() const { return mean.bytes() + groups.bytes(); }

  // For each of up to kMaxQueries queries, sets out[q * padded_count() + i] to at most the distance
  // that Distances gives for row i, and least[q] to the smallest of them. Padding, and rows whose
  // bit in `mask` is clear, get kExcluded. A null mask allows all.
  void LowerBounds(std::span<const float* const> queries, const std::uint64_t* mask, float* out,
                   float* least) const;

  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  std::size_t count = 0;
  // False if a value is so large, or not finite, that there are no codes.
  bool usable = false;
  float mean_norm = 0;
  // The largest of all rows: |r|, |u| and |rounding|.
  float residual_norm = 0;
  float code_norm = 0;
  float rounding_norm = 0;
  Buffer<float> mean;
  // For each 16 rows: their own terms (16 floats), their scales (16 floats), then for each 4
  // dimensions 16 x 4 bytes of u + 128. A kernel so needs no sum across lanes.
  Buffer<std::uint8_t> groups;
};

}  // namespace lakesift
