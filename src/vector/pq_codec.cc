// PQ: each run of components is the nearest entry of a codebook, added to the list's centroid
// if the file stores residuals, and all in a rotated space if it has an OPQ matrix.
//
// With entries p, and query q and centroid c less the centroids' mean to keep the terms small,
//   |q - c - p|^2 = |q - c|^2 + 2 c.p + (|p|^2 - 2 q.p).
// The second term is cached for each row, so one table for the third serves every list.
#include "vector/pq_codec.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "vector/compressed_format.h"
#include "vector/pq_kernels.h"

namespace lakesift {
namespace {

constexpr std::uint32_t kRotatedFlag = 0b1;
constexpr std::uint32_t kResidualFlag = 0b10;
constexpr std::uint32_t kRequiredFlags = 0b1100;

// For each component, its value for each value of the code byte that covers it. A byte of two
// 4-bit codes is then no different from an 8-bit code.
Buffer<float> ValuesByComponent(const PqSections& stored) {
  Buffer<float> values(stored.dimension() * kPqCodes);
  for (std::size_t sub = 0; sub < stored.subquantizers(); ++sub) {
    const std::size_t first = stored.bounds[sub];
    const std::size_t run = stored.bounds[sub + 1] - first;
    const std::size_t shift = sub % stored.codes_per_byte() * 4;
    for (std::size_t j = 0; j < run; ++j) {
      const float* entries = &stored.codebook[first * stored.code_count + j];
      float* out = &values[(first + j) * kPqCodes];
      for (std::size_t byte = 0; byte < kPqCodes; ++byte)
        out[byte] = entries[((byte >> shift) & (stored.code_count - 1)) * run];
    }
  }
  return values;
}

// The first component that each byte of a row covers, and last the dimension.
std::vector<std::size_t> ByteBounds(const PqSections& stored) {
  std::vector<std::size_t> bounds;
  for (std::size_t sub = 0; sub < stored.subquantizers(); sub += stored.codes_per_byte())
    bounds.push_back(stored.bounds[sub]);
  bounds.push_back(stored.dimension());
  return bounds;
}

// The reverse of an OPQ rotation, or a copy if there is none.
void Unrotate(const Buffer<float>& rotation, const float* vector, std::size_t dimension,
              float* out) {
  if (rotation.empty()) {
    std::copy_n(vector, dimension, out);
  } else {
    CombineRows(nullptr, vector, rotation.data(), dimension, dimension, out);
  }
}

struct PqQuery final : IvfCodec::Query {
  PqQuery(std::vector<float> rotated, PqTable table)
      : rotated(std::move(rotated)), table(std::move(table)) {}

  std::vector<float> rotated;
  PqTable table;
};

class PqCodec final : public IvfCodec {
 public:
  explicit PqCodec(PqSections stored)
      : metric_(stored.metric),
        dimension_(stored.dimension()),
        row_bytes_(stored.row_bytes()),
        bounds_(ByteBounds(stored)),
        residual_(stored.residual),
        values_(ValuesByComponent(stored)),
        rotation_(std::move(stored.rotation)),
        centroids_(residual_ ? std::move(stored.centroids) : Buffer<float>()),
        origin_(dimension_) {
    if (metric_ == Metric::kInnerProduct) return;
    const std::size_t lists = centroids_.size() / dimension_;
    for (std::size_t list = 0; list < lists; ++list) {
      for (std::size_t j = 0; j < dimension_; ++j) {
        origin_[j] += centroids_[list * dimension_ + j] / static_cast<float>(lists);
      }
    }
    if (!residual_) CentreEntries();
    lengths_.resize(row_bytes_ * kPqCodes);
    for (std::size_t byte = 0; byte < row_bytes_; ++byte) {
      float* lengths = &lengths_[byte * kPqCodes];
      for (std::size_t j = bounds_[byte]; j < bounds_[byte + 1]; ++j) {
        for (std::size_t code = 0; code < kPqCodes; ++code) {
          const float value = values_[j * kPqCodes + code];
          lengths[code] += value * value * (DotWeight(metric_) / 2);
        }
      }
    }
  }

  std::size_t bytes() const override {
    return values_.bytes() + rotation_.bytes() + centroids_.bytes() +
           (origin_.size() + lengths_.size()) * sizeof(float);
  }

  // The rows end to end, and then their terms if they have any.
  Buffer<std::uint8_t> Arrange(Buffer<std::uint8_t> payload, std::uint32_t list, std::size_t count,
                               const std::string& /*path*/) const override {
    Buffer<std::uint8_t> arranged(TermsOffset(count) + (has_terms() ? count * sizeof(float) : 0));
    const std::size_t row_bytes = row_bytes_;
    const std::uint8_t* columns = payload.data();
    std::uint8_t* rows = arranged.data();
    for (std::size_t row = 0; row < count; ++row) {
      for (std::size_t j = 0; j < row_bytes; ++j) {
        rows[row * row_bytes + j] = columns[j * count + row];
      }
    }
    if (has_terms()) {
      MakeTable(Centroid(list), DotWeight(metric_), nullptr)
          .Scan(rows, count, nullptr, 0, nullptr,
                reinterpret_cast<float*>(rows + TermsOffset(count)));
    }
    return arranged;
  }

  std::unique_ptr<Query> Prepare(std::span<const float> query) const override {
    std::vector<float> rotated(query.begin(), query.end());
    if (!rotation_.empty()) {
      const float* vector = query.data();
      Distances(Metric::kInnerProduct, {&vector, 1}, {rotation_.data(), dimension_, dimension_},
                rotated.data());
      for (float& value : rotated) value = -value;
    }
    PqTable table = MakeTable(rotated.data(), -DotWeight(metric_),
                              lengths_.empty() ? nullptr : lengths_.data());
    return std::make_unique<PqQuery>(std::move(rotated), std::move(table));
  }

  void Estimate(const Query& query, const List& list, const std::uint64_t* mask,
                float* out) const override {
    const auto& prepared = static_cast<const PqQuery&>(query);
    const auto* terms = reinterpret_cast<const float*>(list.codes + TermsOffset(list.count));
    prepared.table.Scan(
        list.codes, list.count, mask,
        DistanceToCentroid(metric_, prepared.rotated.data(), Centroid(list.number), dimension_),
        has_terms() ? terms : nullptr, out);
  }

  void Decode(const List& list, float* out) const override {
    const float* centroid = Centroid(list.number);
    std::vector<float> rotated(dimension_);
    for (std::size_t row = 0; row < list.count; ++row) {
      for (std::size_t byte = 0; byte < row_bytes_; ++byte) {
        const std::uint8_t code = list.codes[row * row_bytes_ + byte];
        for (std::size_t j = bounds_[byte]; j < bounds_[byte + 1]; ++j) {
          rotated[j] = centroid[j] + values_[j * kPqCodes + code];
        }
      }
      Unrotate(rotation_, rotated.data(), dimension_, out + row * dimension_);
    }
  }

 private:
  // Moves the entries' mean to `origin_`. Else the distances between vectors that lie far from zero
  // would be lost in the rounding of their squared lengths.
  void CentreEntries() {
    for (std::size_t j = 0; j < dimension_; ++j) {
      const std::span entries(&values_[j * kPqCodes], kPqCodes);
      for (const float entry : entries) origin_[j] += entry / kPqCodes;
      for (float& entry : entries) entry -= origin_[j];
    }
  }

  bool has_terms() const { return residual_ && metric_ != Metric::kInnerProduct; }

  std::size_t TermsOffset(std::size_t count) const {
    return (count * row_bytes_ + sizeof(float) - 1) / sizeof(float) * sizeof(float);
  }

  // What a list's entries are added to.
  const float* Centroid(std::size_t list) const {
    return residual_ ? &centroids_[list * dimension_] : origin_.data();
  }

  // Entry p gets start + weight * (vector - origin).p.
  PqTable MakeTable(const float* vector, float weight, const float* start) const {
    Buffer<float> weights(dimension_);
    for (std::size_t j = 0; j < dimension_; ++j) weights[j] = weight * (vector[j] - origin_[j]);
    Buffer<float> table(row_bytes_ * kPqCodes);
    for (std::size_t byte = 0; byte < row_bytes_; ++byte) {
      const std::size_t first = bounds_[byte];
      CombineRows(start == nullptr ? nullptr : start + byte * kPqCodes, &weights[first],
                  &values_[first * kPqCodes], bounds_[byte + 1] - first, kPqCodes,
                  &table[byte * kPqCodes]);
    }
    return PqTable(std::move(table));
  }

  Metric metric_;
  std::size_t dimension_;
  std::size_t row_bytes_;
  std::vector<std::size_t> bounds_;  // As ByteBounds.
  bool residual_;
  Buffer<float> values_;
  Buffer<float> rotation_;
  Buffer<float> centroids_;     // Rotated. Empty unless the file stores residuals.
  std::vector<float> origin_;   // Their mean, or else the entries'. Zero for the inner product.
  std::vector<float> lengths_;  // What each entry's own length adds. Empty for the inner product.
};

}  // namespace

std::unique_ptr<const IvfCodec> MakePqCodec(PqSections stored) {
  return std::make_unique<PqCodec>(std::move(stored));
}

IvfPreamble ReadPqPreamble(ByteReader& in, const FileReader& file) {
  IvfPreamble preamble;
  PqSections stored;
  const std::size_t dimension = preamble.dimension = ReadDimension(in);
  preamble.list_count = ReadListCount(in);
  const std::size_t subquantizers = in.ReadLe<std::uint32_t>("the subquantizer count");
  if (subquantizers == 0 || dimension % subquantizers != 0) {
    throw in.Corrupt("the subquantizer count, {}, does not divide the dimension, {}", subquantizers,
                     dimension);
  }
  for (std::size_t j = 0; j <= dimension; j += dimension / subquantizers)
    stored.bounds.push_back(j);
  stored.code_count = in.ReadLe<std::uint32_t>("the codebook size");
  if (stored.code_count != kNibbleCodes && stored.code_count != kPqCodes) {
    throw in.Corrupt("the codebook size is {}, not 16 or 256", stored.code_count);
  }
  if (stored.code_count == kNibbleCodes && subquantizers % 2 != 0) {
    throw in.Corrupt("4-bit codes need an even subquantizer count, not {}", subquantizers);
  }
  ExpectU32(in, static_cast<std::uint32_t>(dimension / subquantizers), "the subvector dimension");
  preamble.metric = stored.metric = ReadMetric(in);
  preamble.vector_count = ReadVectorCount(in);
  const auto flags = in.ReadLe<std::uint32_t>("the flag word");
  if ((flags & ~(kRotatedFlag | kResidualFlag)) != kRequiredFlags) {
    throw in.Corrupt("the flags {:#x} are not those of IVF-PQ", flags);
  }
  stored.residual = (flags & kResidualFlag) != 0;
  ExpectZerosToEnd(in);

  std::int64_t& offset = preamble.table_offset;
  if ((flags & kRotatedFlag) != 0) {
    stored.rotation = ReadFiniteFloats(file, offset, dimension * dimension, "the OPQ matrix");
  }
  stored.centroids =
      ReadFiniteFloats(file, offset, preamble.list_count * dimension, "the centroids");
  stored.codebook = ReadFiniteFloats(file, offset, stored.code_count * dimension, "the codebook");
  preamble.centroids = Buffer<float>(stored.centroids.size());
  for (std::size_t start = 0; start < stored.centroids.size(); start += dimension) {
    Unrotate(stored.rotation, &stored.centroids[start], dimension, &preamble.centroids[start]);
  }
  if (!AllFinite(preamble.centroids)) {
    throw Corrupt("{} is damaged: the OPQ matrix is not a rotation", file.path());
  }
  preamble.layout.payload_bytes_per_row = stored.row_bytes();
  preamble.codec = MakePqCodec(std::move(stored));
  return preamble;
}

}  // namespace lakesift
