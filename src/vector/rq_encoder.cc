#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/byte_writer.h"
#include "vector/compressed_format.h"
#include "vector/ivf_encoder.h"
#include "vector/rq_kernels.h"
#include "vector/rq_rotation.h"

namespace lakesift {
namespace {

// Any seed is valid, since the header records it.
constexpr std::uint64_t kRotationSeed = 0x6C616B6573696674;

// For 1 to 8 bits, the step that quantises a standard normal variable with the least squared error
// (Max, "Quantizing for minimum distortion", 1960). A rotated residual is close to normal.
constexpr std::array<float, kMaxRqBits> kNormalSteps = {1.596F,  0.9957F, 0.586F,  0.3352F,
                                                        0.1881F, 0.1041F, 0.0569F, 0.0308F};

// Bit i of the result is the lowest bit of byte i.
std::uint8_t GatherBits(std::uint64_t bytes) {
  return static_cast<std::uint8_t>(((bytes & 0x0101010101010101) * 0x0102040810204080) >> 56);
}

void ExpectNoOverflow(float value) {
  if (!std::isfinite(value)) throw InvalidArgument("a vector is too large for an ivf-rq index");
}

// Zero where the quotient is no float, which happens only for a residual that is as good as zero.
float Ratio(float numerator, float denominator) {
  const float ratio = numerator / denominator;
  return std::isfinite(ratio) ? ratio : 0;
}

class RqEncoder final : public IvfEncoder {
 public:
  RqEncoder(const IvfShape& shape, std::size_t bits)
      : shape_(shape),
        dimension_(shape.centroids.dimension),
        rotation_(dimension_, kRotationSeed),
        stored_{.padded_dimension = RqRotation::PaddedDimension(dimension_), .bits = bits} {}

  IvfListLayout layout() const override {
    return {.payload_bytes_per_row = stored_.row_bytes(),
            .code_bytes_per_row = stored_.code_bytes()};
  }

  std::string Preamble() const override {
    std::string out;
    AppendLe(out, VindexMagic::kRq);
    AppendLe(out, kIvfVersion);
    AppendLe(out, static_cast<std::int32_t>(dimension_));
    AppendLe(out, static_cast<std::int32_t>(stored_.padded_dimension));
    AppendLe(out, static_cast<std::int32_t>(shape_.centroids.count));
    AppendLe(out, MetricCode(shape_.metric));
    AppendLe(out, kRqFlags);
    AppendLe(out, static_cast<std::uint32_t>(stored_.bits));
    AppendLe(out, shape_.vector_count);
    AppendLe(out, kRotationSeed);
    AppendLe(out, RqRotation::kRounds);
    AppendLe(out, static_cast<std::int32_t>(stored_.plane_bytes()));
    AppendLe(out, kRqRotationType);
    AppendLe(out, kRqFactorLayout);
    return out;
  }

  void Encode(std::uint32_t list, VectorRows vectors,
              std::span<std::uint8_t> payload) const override {
    const std::size_t padded = stored_.padded_dimension;
    const float* centroid = shape_.centroids.row(list);
    Buffer<float> scratch(padded);
    Buffer<float> residual(padded);
    Buffer<std::uint8_t> levels(padded);
    std::vector<float> rotated_centroid(padded);
    std::copy_n(centroid, dimension_, rotated_centroid.begin());
    rotation_.Apply(rotated_centroid.data(), scratch.data());

    std::uint8_t* stored_factors = payload.data() + vectors.count * stored_.code_bytes();
    for (std::size_t first = 0; first < vectors.count; first += kStoredBlockRows) {
      const std::size_t rows = std::min(kStoredBlockRows, vectors.count - first);
      for (std::size_t r = 0; r < rows; ++r) {
        Subtract(vectors.row(first + r), centroid, residual.data());
        rotation_.Apply(residual.data(), scratch.data());
        const Factors factors = Quantize(residual.data(), rotated_centroid.data(), levels.data());
        SplitPlanes(levels.data(), payload.data() + first * stored_.code_bytes() + r, rows);
        for (std::size_t f = 0; f < stored_.factor_count(); ++f) {
          ExpectNoOverflow(factors[f]);
          const std::size_t place = first * stored_.factor_count() + f * rows + r;
          std::memcpy(stored_factors + place * sizeof(float), &factors[f], sizeof(float));
        }
      }
    }
  }

 private:
  using Factors = std::array<float, 5>;  // In their stored order.

  void Subtract(const float* vector, const float* centroid, float* __restrict padded) const {
    for (std::size_t j = 0; j < dimension_; ++j) padded[j] = vector[j] - centroid[j];
    std::fill(padded + dimension_, padded + stored_.padded_dimension, 0.0F);
  }

  Factors Quantize(const float* residual, const float* centroid, std::uint8_t* levels) const {
    const std::size_t size = stored_.padded_dimension;
    const ResidualSums sums = SumResidual(residual, centroid, size);
    ExpectNoOverflow(sums.squared_length);
    const float weight = DotWeight(shape_.metric);
    const float base = shape_.metric == Metric::kInnerProduct ? -sums.centroid_dot
                                                              : sums.squared_length * (weight / 2);

    // Rescale the code so that its dot product with the residual is the residual's squared length.
    const CodeSums signs = QuantizeRq(residual, centroid, size, 1, 0, levels);
    const float sign_stretch = Ratio(sums.squared_length, signs.residual_dot);
    const double squared_error =
        std::abs(double{sign_stretch} * sign_stretch * signs.squared_length - sums.squared_length);
    Factors factors = {base + weight * sign_stretch * signs.centroid_dot, -weight * sign_stretch,
                       weight * static_cast<float>(std::sqrt(squared_error))};
    if (stored_.bits == 1) return factors;

    const float deviation = std::sqrt(sums.squared_length / static_cast<float>(size));
    const float step = std::min(deviation * kNormalSteps[stored_.bits - 1],
                                sums.largest_magnitude / stored_.middle_level());
    const CodeSums trial =
        QuantizeRq(residual, centroid, size, stored_.bits, Ratio(1, step), levels);
    const CodeSums code = QuantizeRq(residual, centroid, size, stored_.bits,
                                     Ratio(trial.squared_length, trial.residual_dot), levels);
    const float stretch = Ratio(sums.squared_length, code.residual_dot);
    factors[3] = base + weight * stretch * code.centroid_dot;
    factors[4] = -weight * stretch;
    return factors;
  }

  // A row's stored bytes lie `stride` apart.
  void SplitPlanes(const std::uint8_t* levels, std::uint8_t* planes, std::size_t stride) const {
    const RqLayout stored = stored_;
    for (std::size_t byte = 0; byte < stored.plane_bytes(); ++byte) {
      std::uint64_t eight = 0;
      std::memcpy(&eight, levels + byte * 8, sizeof(eight));
      for (std::size_t plane = 0; plane < stored.bits; ++plane) {
        planes[(plane * stored.plane_bytes() + byte) * stride] =
            GatherBits(eight >> (stored.bits - 1 - plane));
      }
    }
  }

  IvfShape shape_;
  std::size_t dimension_;
  RqRotation rotation_;
  RqLayout stored_;
};

}  // namespace

std::unique_ptr<IvfEncoder> MakeRqEncoder(const IvfShape& shape, int bits) {
  if (bits < 1 || bits > kMaxRqBits) {
    throw InvalidArgument("rq.bits is {}, but must be from 1 to {}", bits, kMaxRqBits);
  }
  return std::make_unique<RqEncoder>(shape, static_cast<std::size_t>(bits));
}

}  // namespace lakesift
