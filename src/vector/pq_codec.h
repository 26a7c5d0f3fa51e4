// The codec of product quantisation (PQ), which IVF-PQ and DiskANN files share.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "vector/ivf_codec.h"

namespace lakesift {

inline constexpr std::size_t kNibbleCodes = 16;

// A file's sections, as stored.
struct PqSections {
  Metric metric = Metric::kL2;
  // The first component of each subquantizer, and last the dimension. Strictly ascending from 0.
  std::vector<std::size_t> bounds;
  std::size_t code_count = 0;  // Of a subquantizer: 16 or 256.
  bool residual = false;
  Buffer<float> rotation;  // Empty without OPQ.
  Buffer<float> centroids;
  Buffer<float> codebook;  // By subquantizer, code and component.

  std::size_t dimension() const { return bounds.back(); }
  std::size_t subquantizers() const { return bounds.size() - 1; }
  std::size_t codes_per_byte() const { return code_count == kNibbleCodes ? 2 : 1; }
  std::size_t row_bytes() const {
    return (subquantizers() + codes_per_byte() - 1) / codes_per_byte();
  }
};

// Without residuals, an arranged list is just its rows' codes, end to end.
std::unique_ptr<const IvfCodec> MakePqCodec(PqSections stored);

}  // namespace lakesift
