// Scores the allowed rows of one block for some queries. IVF-FLAT lists and a table's raw vectors
// go through ScoreBlock, and the estimates of compressed lists through OfferAllowed.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/ids.h"
#include "io/cache.h"
#include "vector/byte_codes.h"
#include "vector/collector.h"
#include "vector/distance.h"
#include "vector/ivf_codec.h"

namespace lakesift {

// A query to score a block for, and where its hits go.
struct BlockQuery {
  const float* vector = nullptr;  // Normalised, for cosine.
  Collector* collector = nullptr;
  // For a compressed list: the query as its codec prepared it.
  const IvfCodec::Query* prepared = nullptr;
};

// Which rows a block holds, and which of them pass the filter.
struct BlockRows {
  RowRange range;  // What the ids are local to.
  std::span<const LocalId> ids;
  const std::uint64_t* mask = nullptr;  // A bit for each id. Null allows all.
  std::size_t allowed = 0;
  std::uint32_t origin = 0;  // Copied to the hits.
};

// A block's vectors, fetched only when needed. Made for one scan by one thread.
class BlockVectors {
 public:
  BlockVectors(Metric metric, std::size_t dimension,
               std::shared_ptr<const ByteCodes> codes = nullptr)
      : metric_(metric), dimension_(dimension), codes_(std::move(codes)) {}
  virtual ~BlockVectors() = default;

  Metric metric() const { return metric_; }
  std::size_t dimension() const { return dimension_; }

  virtual VectorRows All() = 0;
  // As Distances, to every row if `picks` is empty.
  virtual void Measure(std::span<const float* const> queries, std::span<const std::uint32_t> picks,
                       float* out);
  // The 8-bit copy, or null. Making it costs several scans, so it is made only for `many_queries`
  // or for a block that was scanned before.
  const ByteCodes* Codes(bool many_queries);
  // For when a stored component turns out not to be finite.
  [[noreturn]] virtual void ThrowNotFinite() const;

 protected:
  virtual std::shared_ptr<const ByteCodes> FindCodes(bool many_queries) = 0;
  // The copy that is cached under `key`. If there is none, it is made only if `make`.
  std::shared_ptr<const ByteCodes> CachedCodes(const CacheKey& key, bool make);

 private:
  Metric metric_;
  std::size_t dimension_;
  std::shared_ptr<const ByteCodes> codes_;
};

// Finite vectors that the caller holds, perhaps with their codes.
class VectorsInMemory final : public BlockVectors {
 public:
  VectorsInMemory(Metric metric, VectorRows rows, std::shared_ptr<const ByteCodes> codes = nullptr)
      : BlockVectors(metric, rows.dimension, std::move(codes)), rows_(rows) {}

  VectorRows All() override { return rows_; }

 private:
  std::shared_ptr<const ByteCodes> FindCodes(bool many_queries) override;

  VectorRows rows_;
};

// Offers every row that can enter to each query's collector, with its exact distance.
void ScoreBlock(BlockVectors& vectors, const BlockRows& rows, std::span<const BlockQuery> queries,
                Context& context);

// Offers rows by distances that are already known, one for each id. Overwrites them.
void OfferAllowed(std::span<float> distances, const BlockRows& rows, Collector& collector);

}  // namespace lakesift
