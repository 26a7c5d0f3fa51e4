// The kernels of IVF-PQ: building a query's distance lookup table, and scanning codes with it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/buffer.h"

namespace lakesift {

// The values of a code byte.
inline constexpr std::size_t kPqCodes = 256;

// Sets `out` to `start` (zeros if null) plus the sum of weights[i] times row i, for `count` rows of
// `width` floats.
void CombineRows(const float* start, const float* weights, const float* rows, std::size_t count,
                 std::size_t width, float* out);

// What each code adds to an estimate.
class PqTable {
 public:
  // `values` has kPqCodes entries for each byte of a row.
  explicit PqTable(Buffer<float> values);

  // For the rows that `mask` allows (all if null), sets out[i] to `outer`, plus row_terms[i] unless
  // that is null, plus the entries of row i's codes. `codes` has the rows end to end, and must be a
  // Buffer's, since a row is read in whole vectors.
  void Scan(const std::uint8_t* codes, std::size_t count, const std::uint64_t* mask, float outer,
            const float* row_terms, float* out) const;

 private:
  Buffer<float> values_;
  // The same with the four bytes of the floats apart, if this CPU can look up 64 bytes at once.
  Buffer<std::uint8_t> planes_;
};

}  // namespace lakesift
