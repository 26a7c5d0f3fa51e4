// IVF-SQ: a byte for each component, spanning the bounds of its list's residuals.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/scratch.h"
#include "vector/compressed_format.h"
#include "vector/compressed_levels.h"
#include "vector/ivf_codec.h"
#include "vector/sq_kernels.h"

namespace lakesift {
namespace {

struct SqQuery final : IvfCodec::Query {
  std::vector<float> padded;
};

class SqCodec final : public IvfCodec {
 public:
  // `bounds` has each list's lower bounds and then its upper ones.
  SqCodec(Metric metric, VectorRows centroids, const float* bounds)
      : metric_(metric),
        dimension_(centroids.dimension),
        layout_{.width = kSqBits, .row_bytes = dimension_},
        grids_(centroids.count * 2 * PadToLanes(dimension_)) {
    for (std::size_t list = 0; list < centroids.count; ++list) {
      const float* low = bounds + list * 2 * dimension_;
      const float* high = low + dimension_;
      float* middle = &grids_[list * 2 * PadToLanes(dimension_)];
      float* step = middle + PadToLanes(dimension_);
      for (std::size_t j = 0; j < dimension_; ++j) {
        step[j] = static_cast<float>((double{high[j]} - low[j]) * (1.0 / kSqTopLevel));
        middle[j] = centroids.row(list)[j] + (low[j] + SqGrid::kMiddleLevel * step[j]);
      }
    }
  }

  std::size_t bytes() const override { return grids_.size() * sizeof(float); }

  Buffer<std::uint8_t> Arrange(Buffer<std::uint8_t> payload, std::uint32_t list, std::size_t count,
                               const std::string& /*path*/) const override {
    const std::size_t dimension = dimension_;
    Buffer<std::uint8_t> arranged(layout_.list_bytes(count));
    RowFactors* factors = layout_.factors(arranged.data(), count);
    for (std::size_t first = 0; first < count; first += kStoredBlockRows) {
      const std::size_t rows = std::min(kStoredBlockRows, count - first);
      const std::uint8_t* block = payload.data() + first * dimension;
      const auto lengths = SquaredLengths(Grid(list), block, rows);
      for (std::size_t r = 0; r < rows; ++r) {
        std::uint8_t* levels = arranged.data() + (first + r) * dimension;
        for (std::size_t j = 0; j < dimension; ++j) levels[j] = block[j * rows + r];
        factors[first + r] = Factors(lengths[r]);
      }
    }
    return arranged;
  }

  std::unique_ptr<Query> Prepare(std::span<const float> query) const override {
    auto prepared = std::make_unique<SqQuery>();
    prepared->padded.resize(PadToLanes(dimension_));
    std::ranges::copy(query, prepared->padded.begin());
    return prepared;
  }

  void Estimate(const Query& query, const List& list, const std::uint64_t* mask,
                float* out) const override {
    const std::vector<float>& padded = static_cast<const SqQuery&>(query).padded;
    thread_local Scratch<float> scratch;
    float* weights = scratch.Get(padded.size());
    ScanLevels(layout_, WeighSqQuery(metric_, Grid(list.number), padded.data(), weights),
               list.codes, list.count, mask, out);
  }

  void Decode(const List& list, float* out) const override {
    const SqGrid grid = Grid(list.number);
    for (std::size_t start = 0; start < list.count * dimension_; start += dimension_) {
      for (std::size_t j = 0; j < dimension_; ++j) {
        out[start + j] = grid.middle[j] + FromMiddle(list.codes[start + j]) * grid.step[j];
      }
    }
  }

 private:
  static float FromMiddle(std::uint8_t level) {
    return static_cast<float>(level) - SqGrid::kMiddleLevel;
  }

  SqGrid Grid(std::size_t list) const {
    const std::size_t padded = PadToLanes(dimension_);
    const float* middle = &grids_[list * 2 * padded];
    return {.middle = middle, .step = middle + padded, .padded_dimension = padded};
  }

  // Of a stored block's vectors: for L2 from the grid's middle, and for cosine from the origin.
  std::array<float, kStoredBlockRows> SquaredLengths(const SqGrid& grid, const std::uint8_t* block,
                                                     std::size_t rows) const {
    std::array<float, kStoredBlockRows> sums{};
    if (metric_ == Metric::kInnerProduct) return sums;
    for (std::size_t j = 0; j < dimension_; ++j) {
      // A copy of fixed size lets the compiler vectorise. It stays within the Buffer's padding.
      std::array<std::uint8_t, kStoredBlockRows> levels;
      std::copy_n(block + j * rows, levels.size(), levels.begin());
      const float middle = metric_ == Metric::kCosine ? grid.middle[j] : 0;
      const float step = grid.step[j];
      for (std::size_t r = 0; r < kStoredBlockRows; ++r) {
        const float value = middle + FromMiddle(levels[r]) * step;
        sums[r] += value * value;
      }
    }
    return sums;
  }

  RowFactors Factors(float squared_length) const {
    if (metric_ != Metric::kCosine) return {.add = squared_length, .scale = -DotWeight(metric_)};
    return {.add = 1, .scale = squared_length > 0 ? -1 / std::sqrt(squared_length) : 0};
  }

  Metric metric_;
  std::size_t dimension_;
  LevelLayout layout_;
  std::vector<float> grids_;
};

// Reads `sets` of lower bounds followed by upper bounds.
Buffer<float> ReadBounds(const FileReader& file, IvfPreamble& preamble, std::size_t sets,
                         const char* what) {
  const std::size_t dimension = preamble.dimension;
  Buffer<float> bounds = ReadFiniteFloats(file, preamble.table_offset, sets * 2 * dimension, what);
  for (const float* low = bounds.begin(); low != bounds.end(); low += 2 * dimension) {
    for (std::size_t j = 0; j < dimension; ++j) {
      if (low[j] > low[dimension + j]) {
        throw Corrupt("{} is damaged: {} of component {} run from {} down to {}", file.path(), what,
                      j, low[j], low[dimension + j]);
      }
    }
  }
  return bounds;
}

}  // namespace

IvfPreamble ReadSqPreamble(ByteReader& in, const FileReader& file) {
  IvfPreamble preamble;
  preamble.dimension = ReadDimension(in);
  preamble.list_count = ReadListCount(in);
  preamble.metric = ReadMetric(in);
  preamble.vector_count = ReadVectorCount(in);
  ExpectU32(in, kSqBits, "the bit width");
  ExpectU32(in, kSqFlags, "the flag word");
  const auto lowest = in.ReadLe<float>("the lowest bound");
  const auto highest = in.ReadLe<float>("the highest bound");
  ExpectZerosToEnd(in);

  const Buffer<float> global = ReadBounds(file, preamble, 1, "the global bounds");
  if (lowest != std::ranges::min(global) || highest != std::ranges::max(global)) {
    throw Corrupt(
        "{} is damaged: the header's bounds, {} and {}, are not those of the global bounds",
        file.path(), lowest, highest);
  }
  const Buffer<float> bounds = ReadBounds(file, preamble, preamble.list_count, "the list bounds");
  preamble.ReadCentroids(file);
  preamble.layout = {.payload_bytes_per_row = preamble.dimension, .payload_first = true};
  preamble.codec =
      std::make_unique<SqCodec>(preamble.metric, preamble.centroid_rows(), bounds.data());
  return preamble;
}

}  // namespace lakesift
