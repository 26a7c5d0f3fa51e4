#include "search/raw_scan.h"

#include <arrow/array.h>

#include <algorithm>

#include "base/bits.h"
#include "base/scratch.h"
#include "io/thread_pool.h"
#include "search/stored_vectors.h"
#include "table/column_reader.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

// Which rows of a chunk have a vector that can match, as offsets from its first row.
struct ChunkLayout {
  std::vector<LocalId> ids;
  std::vector<std::pair<LocalId, std::int64_t>> wrong_lengths;
  bool dense = false;  // The Arrow array holds those vectors end to end.

  std::size_t bytes() const {
    return ids.size() * sizeof(LocalId) + wrong_lengths.size() * sizeof(wrong_lengths[0]);
  }
};

class RawBlock final : public BlockVectors {
 public:
  RawBlock(const SearchPlan& plan, const ColumnChunk& chunk, Context& context)
      : BlockVectors(plan.metric, plan.dimension),
        key_{chunk.id, static_cast<std::int64_t>(plan.metric),
             static_cast<std::int64_t>(plan.dimension)},
        field_(plan.column->field),
        chunk_(chunk),
        context_(context),
        layout_(Cache::Global().Find<ChunkLayout>(key_)),
        scanned_before_(layout_ != nullptr) {
    if (!scanned_before_) layout_ = Cache::Global().Insert(key_, FindLayout());
  }

  const ChunkLayout& layout() const { return *layout_; }

  VectorRows All() override {
    if (layout_->dense && metric() != Metric::kCosine)
      return {StoredVector(0), dimension(), layout_->ids.size()};
    if (copy_ == nullptr)
      copy_ = Cache::Global().GetOrLoad<Buffer<float>>(key_, [&] { return Copy(); });
    return {copy_->data(), dimension(), layout_->ids.size()};
  }

 private:
  std::shared_ptr<const ByteCodes> FindCodes(bool many_queries) override {
    return CachedCodes(key_, many_queries || scanned_before_);
  }

  const arrow::ListArray& Vectors() {
    if (array_ == nullptr) array_ = ReadChunk(chunk_, field_, context_);
    return static_cast<const arrow::ListArray&>(*array_);
  }

  const float* StoredVector(std::size_t i) {
    const arrow::ListArray& vectors = Vectors();
    return static_cast<const arrow::FloatArray&>(*vectors.values()).raw_values() +
           vectors.value_offset(static_cast<std::int64_t>(layout_->ids[i]));
  }

  ChunkLayout FindLayout() {
    const arrow::ListArray& vectors = Vectors();
    ChunkLayout layout{.dense = true};
    layout.ids.reserve(vectors.length() - vectors.null_count());
    const float* expected = nullptr;
    for (std::int64_t i = 0; i < vectors.length(); ++i) {
      if (vectors.IsValid(i) && std::cmp_not_equal(vectors.value_length(i), dimension())) {
        layout.wrong_lengths.emplace_back(static_cast<LocalId>(i), vectors.value_length(i));
      } else if (const float* vector = UsableVector(vectors, i, dimension())) {
        layout.ids.push_back(static_cast<LocalId>(i));
        layout.dense &= expected == nullptr || vector == expected;
        expected = vector + dimension();
      }
    }
    return layout;
  }

  // For vectors that are not dense in their array, or must be normalised.
  Buffer<float> Copy() {
    Buffer<float> copy(layout_->ids.size() * dimension());
    for (std::size_t i = 0; i < layout_->ids.size(); ++i) {
      const std::span<float> vector(&copy[i * dimension()], dimension());
      std::copy_n(StoredVector(i), dimension(), vector.begin());
      if (metric() == Metric::kCosine) Normalize(vector);
    }
    return copy;
  }

  CacheKey key_;
  const Field& field_;
  const ColumnChunk& chunk_;
  Context& context_;
  std::shared_ptr<const ChunkLayout> layout_;
  bool scanned_before_;
  std::shared_ptr<arrow::Array> array_;
  std::shared_ptr<const Buffer<float>> copy_;
};

void ScanChunk(const SearchPlan& plan, const ColumnChunk& chunk, const RowSet& rows,
               std::span<const BlockQuery> queries, Context& context) {
  RawBlock block(plan, chunk, context);
  const std::size_t words = WordsFor(chunk.rows.size());
  thread_local Scratch<std::uint64_t> scratch;
  std::uint64_t* const allowed = scratch.Get(2 * words);
  std::uint64_t* const mask = allowed + words;
  rows.CopyBits(chunk.rows, {allowed, words});
  for (const auto& [id, length] : block.layout().wrong_lengths) {
    if (TestBit(allowed, static_cast<std::size_t>(id)))
      throw WrongLength(plan.column->field, chunk.rows.At(id), length, plan.dimension);
  }
  const std::span<const LocalId> ids = block.layout().ids;
  GatherBits(allowed, ids, mask);
  const std::size_t count = CountSetBits({mask, WordsFor(std::ssize(ids))});
  ScoreBlock(block, {chunk.rows, ids, mask, count}, queries, context);
  context.counters.raw_rows_scored += static_cast<std::int64_t>(count * queries.size());
}

}  // namespace

void ScanRawRows(const TableSnapshot& snapshot, const SearchPlan& plan, const RowSet& rows,
                 std::span<const BlockQuery> queries, Context& context) {
  const std::vector<ColumnChunk> chunks = ChunksOf(snapshot, plan.column->field, rows, context);
  ParallelFor(chunks.size(),
              [&](std::size_t i) { ScanChunk(plan, chunks[i], rows, queries, context); });
}

}  // namespace lakesift
