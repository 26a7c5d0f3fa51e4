#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/byte_writer.h"
#include "vector/compressed_format.h"
#include "vector/ivf_encoder.h"
#include "vector/sq_kernels.h"

namespace lakesift {
namespace {

class SqEncoder final : public IvfEncoder {
 public:
  explicit SqEncoder(const IvfShape& shape)
      : shape_(shape),
        dimension_(shape.centroids.dimension),
        bounds_(shape.centroids.count * 2 * dimension_) {}

  IvfListLayout layout() const override {
    return {.payload_bytes_per_row = dimension_, .payload_first = true};
  }

  bool observes() const override { return true; }

  void Observe(std::uint32_t list, VectorRows vectors) override {
    float* low = &bounds_[BoundsOffset(list)];
    float* high = low + dimension_;
    std::fill_n(low, dimension_, std::numeric_limits<float>::infinity());
    std::fill_n(high, dimension_, -std::numeric_limits<float>::infinity());
    for (std::size_t i = 0; i < vectors.count; ++i) {
      WidenSqBounds(vectors.row(i), shape_.centroids.row(list), dimension_, low, high);
    }
    for (std::size_t j = 0; j < dimension_; ++j) {
      if (!std::isfinite(high[j] - low[j])) {
        throw InvalidArgument("component {} of a vector is too large for an ivf-sq index", j);
      }
    }
  }

  std::string Preamble() const override {
    // Starting from +0 keeps -0 out: readers compare the header's bounds with these bit by bit.
    std::vector<float> global(2 * dimension_);
    for (std::size_t list = 0; list < shape_.centroids.count; ++list) {
      const float* low = &bounds_[BoundsOffset(list)];
      for (std::size_t j = 0; j < dimension_; ++j) {
        global[j] = std::min(global[j], low[j]);
        global[dimension_ + j] = std::max(global[dimension_ + j], low[dimension_ + j]);
      }
    }
    std::string out;
    AppendLe(out, VindexMagic::kSq);
    AppendLe(out, kIvfVersion);
    AppendLe(out, static_cast<std::int32_t>(dimension_));
    AppendLe(out, static_cast<std::int32_t>(shape_.centroids.count));
    AppendLe(out, MetricCode(shape_.metric));
    AppendLe(out, shape_.vector_count);
    AppendLe(out, kSqBits);
    AppendLe(out, kSqFlags);
    AppendLe(out, std::ranges::min(global));
    AppendLe(out, std::ranges::max(global));
    out.resize(kIvfHeaderBytes);
    AppendFloats(out, global);
    AppendFloats(out, bounds_);
    return out;
  }

  void Encode(std::uint32_t list, VectorRows vectors,
              std::span<std::uint8_t> payload) const override {
    const std::size_t dimension = dimension_;
    const float* low = &bounds_[BoundsOffset(list)];
    std::vector<float> inverse_step(dimension);
    for (std::size_t j = 0; j < dimension; ++j) {
      const float inverse = kSqTopLevel / (low[dimension + j] - low[j]);
      inverse_step[j] = std::isfinite(inverse) ? inverse : 0;
    }
    Buffer<std::uint8_t> buffer(dimension);
    std::uint8_t* levels = buffer.data();
    for (std::size_t first = 0; first < vectors.count; first += kStoredBlockRows) {
      const std::size_t rows = std::min(kStoredBlockRows, vectors.count - first);
      std::uint8_t* block = payload.data() + first * dimension;
      for (std::size_t r = 0; r < rows; ++r) {
        QuantizeSq(vectors.row(first + r), shape_.centroids.row(list), low, inverse_step.data(),
                   dimension, levels);
        for (std::size_t j = 0; j < dimension; ++j) block[j * rows + r] = levels[j];
      }
    }
  }

 private:
  std::size_t BoundsOffset(std::size_t list) const { return list * 2 * dimension_; }

  IvfShape shape_;
  std::size_t dimension_;
  std::vector<float> bounds_;  // Each list's lower and then upper bounds; zero if it is empty.
};

}  // namespace

std::unique_ptr<IvfEncoder> MakeSqEncoder(const IvfShape& shape) {
  return std::make_unique<SqEncoder>(shape);
}

}  // namespace lakesift
