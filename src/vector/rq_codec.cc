// IVF-RQ: 1 to 8 bits for each component of a rotated residual, and factors for each row that turn
// the dot product of those levels and the rotated query into a distance.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "vector/compressed_format.h"
#include "vector/compressed_levels.h"
#include "vector/ivf_codec.h"
#include "vector/rq_rotation.h"

namespace lakesift {
namespace {

// Byte i of entry b is bit i of b.
constexpr auto kSpreadBits = [] {
  std::array<std::uint64_t, 256> table{};
  for (std::uint64_t byte = 0; byte < table.size(); ++byte) {
    for (std::size_t i = 0; i < 8; ++i) table[byte] |= ((byte >> i) & 1) << (8 * i);
  }
  return table;
}();

struct RqQuery final : IvfCodec::Query {
  const float* vector = nullptr;
  Buffer<float> weights;
  float inner = 0;
};

class RqCodec final : public IvfCodec {
 public:
  RqCodec(Metric metric, VectorRows centroids, RqRotation rotation, RqLayout stored)
      : metric_(metric),
        dimension_(centroids.dimension),
        centroids_(centroids.values, centroids.row(centroids.count)),
        rotation_(std::move(rotation)),
        stored_(stored),
        layout_{.width = std::bit_ceil(stored.bits),
                .row_bytes = stored.plane_bytes() * std::bit_ceil(stored.bits)} {}

  std::size_t bytes() const override {
    return centroids_.size() * sizeof(float) + rotation_.bytes();
  }

  Buffer<std::uint8_t> Arrange(Buffer<std::uint8_t> payload, std::uint32_t list, std::size_t count,
                               const std::string& path) const override {
    Buffer<std::uint8_t> arranged(layout_.list_bytes(count));
    RowFactors* factors = layout_.factors(arranged.data(), count);
    const std::uint8_t* stored_factors = payload.data() + count * stored_.code_bytes();
    for (std::size_t first = 0; first < count; first += kStoredBlockRows) {
      const std::size_t rows = std::min(kStoredBlockRows, count - first);
      // Only a row's last two factors, those for all its bits, are needed.
      const std::uint8_t* adds =
          stored_factors + ((first + rows) * stored_.factor_count() - 2 * rows) * sizeof(float);
      for (std::size_t r = 0; r < rows; ++r) {
        JoinPlanes(payload.data() + first * stored_.code_bytes() + r, rows,
                   arranged.data() + (first + r) * layout_.row_bytes);
        RowFactors& row = factors[first + r];
        std::memcpy(&row.add, adds + r * sizeof(float), sizeof(float));
        std::memcpy(&row.scale, adds + (rows + r) * sizeof(float), sizeof(float));
        if (!std::isfinite(row.add) || !std::isfinite(row.scale)) {
          throw Corrupt("{} is damaged: a factor of row {} of list {} is not finite", path,
                        first + r, list);
        }
      }
    }
    return arranged;
  }

  std::unique_ptr<Query> Prepare(std::span<const float> query) const override {
    std::vector<float> rotated(2 * stored_.padded_dimension);
    std::ranges::copy(query, rotated.begin());
    rotation_.Apply(rotated.data(), &rotated[stored_.padded_dimension]);

    auto prepared = std::make_unique<RqQuery>();
    prepared->vector = query.data();
    const std::size_t stride = PadToLanes(layout_.row_bytes);
    prepared->weights = Buffer<float>(layout_.fields() * stride);
    std::ranges::fill(prepared->weights, 0.0F);
    double sum = 0;
    for (std::size_t field = 0; field < layout_.fields(); ++field) {
      const float scale = 1 / static_cast<float>(1 << (field * layout_.width));
      for (std::size_t j = 0; j < layout_.row_bytes; ++j) {
        const float value = rotated[field * layout_.row_bytes + j];
        prepared->weights[field * stride + j] = value * scale;
        sum += value;
      }
    }
    prepared->inner = static_cast<float>(-sum * stored_.middle_level());
    return prepared;
  }

  void Estimate(const Query& query, const List& list, const std::uint64_t* mask,
                float* out) const override {
    const auto& prepared = static_cast<const RqQuery&>(query);
    const float outer =
        DistanceToCentroid(metric_, prepared.vector, Centroid(list.number), dimension_);
    ScanLevels(layout_,
               {.weights = prepared.weights.data(), .inner = prepared.inner, .outer = outer},
               list.codes, list.count, mask, out);
  }

  void Decode(const List& list, float* out) const override {
    const RowFactors* factors = layout_.factors(list.codes, list.count);
    const float* centroid = Centroid(list.number);
    const float middle = stored_.middle_level();
    const int top_level = (1 << layout_.width) - 1;
    Buffer<float> residual(2 * stored_.padded_dimension);
    for (std::size_t row = 0; row < list.count; ++row, out += dimension_) {
      const std::uint8_t* bytes = list.codes + row * layout_.row_bytes;
      const float step = -factors[row].scale / DotWeight(metric_);
      for (std::size_t field = 0; field < layout_.fields(); ++field) {
        for (std::size_t j = 0; j < layout_.row_bytes; ++j) {
          const int level = (bytes[j] >> (field * layout_.width)) & top_level;
          residual[field * layout_.row_bytes + j] = (static_cast<float>(level) - middle) * step;
        }
      }
      rotation_.Undo(residual.data(), &residual[stored_.padded_dimension]);
      for (std::size_t j = 0; j < dimension_; ++j) out[j] = centroid[j] + residual[j];
    }
  }

 private:
  const float* Centroid(std::size_t list) const { return &centroids_[list * dimension_]; }

  // Packs a row's levels, eight bytes at a time. Its stored bytes lie `stride` apart.
  void JoinPlanes(const std::uint8_t* planes, std::size_t stride, std::uint8_t* out) const {
    const std::size_t words = layout_.row_bytes / 8;
    for (std::size_t word = 0; word < words; ++word) {
      std::uint64_t packed = 0;
      for (std::size_t field = 0; field < layout_.fields(); ++field) {
        std::uint64_t levels = 0;
        for (std::size_t plane = 0; plane < stored_.bits; ++plane) {
          const std::size_t byte = plane * stored_.plane_bytes() + field * words + word;
          levels = levels * 2 + kSpreadBits[planes[byte * stride]];
        }
        packed |= levels << (field * layout_.width);
      }
      std::memcpy(out + word * 8, &packed, sizeof(packed));
    }
  }

  Metric metric_;
  std::size_t dimension_;
  std::vector<float> centroids_;
  RqRotation rotation_;
  RqLayout stored_;
  LevelLayout layout_;
};

}  // namespace

IvfPreamble ReadRqPreamble(ByteReader& in, const FileReader& file) {
  IvfPreamble preamble;
  const std::size_t dimension = preamble.dimension = ReadDimension(in);
  RqLayout stored{.padded_dimension = RqRotation::PaddedDimension(dimension)};
  ExpectU32(in, static_cast<std::uint32_t>(stored.padded_dimension), "the padded dimension");
  preamble.list_count = ReadListCount(in);
  preamble.metric = ReadMetric(in);
  ExpectU32(in, kRqFlags, "the flag word");
  stored.bits = in.ReadLe<std::uint32_t>("the bit width");
  if (stored.bits < 1 || stored.bits > kMaxRqBits) {
    throw in.Corrupt("the bit width is {}, not from 1 to {}", stored.bits, kMaxRqBits);
  }
  preamble.vector_count = ReadVectorCount(in);
  const auto seed = in.ReadLe<std::uint64_t>("the rotation seed");
  ExpectU32(in, RqRotation::kRounds, "the number of rotation rounds");
  ExpectU32(in, static_cast<std::uint32_t>(stored.plane_bytes()), "the plane size");
  ExpectU32(in, kRqRotationType, "the rotation type");
  ExpectU32(in, kRqFactorLayout, "the factor layout");

  preamble.ReadCentroids(file);
  preamble.layout = {.payload_bytes_per_row = stored.row_bytes(),
                     .code_bytes_per_row = stored.code_bytes()};
  preamble.codec = std::make_unique<RqCodec>(preamble.metric, preamble.centroid_rows(),
                                             RqRotation(dimension, seed), stored);
  return preamble;
}

}  // namespace lakesift
