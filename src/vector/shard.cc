#include "vector/shard.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "base/bits.h"
#include "base/huge_pages.h"
#include "base/scratch.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

std::uint32_t BlockRowsOf(const IvfFile& file) {
  if (file.codec() != nullptr) return IvfFile::kMaxRows;
  // Large enough to outweigh a read's and a cache entry's overhead, and small enough to spread a
  // long list over the threads. Blocks start at whole words of the allow-list's bitmap.
  constexpr std::size_t kBlockBytes = 1 << 20;
  constexpr std::size_t kMostBlockRows = 8192;
  const std::size_t rows = kBlockBytes / (file.dimension() * sizeof(float));
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(rows / 64 * 64, 64, kMostBlockRows));
}

// Marks the block as visited, and tells whether it was already.
bool WasVisited(const ListIds& ids, std::size_t block_number) {
  const std::uint64_t bit = std::uint64_t{1} << (block_number % 64);
  const std::atomic_ref visited(ids.visited_blocks);
  return (visited.load(std::memory_order_relaxed) & bit) != 0 ||
         (visited.fetch_or(bit, std::memory_order_relaxed) & bit) != 0;
}

struct BlockFloats {
  std::shared_ptr<float[]> values;
  std::size_t count = 0;

  std::size_t bytes() const { return count * sizeof(float); }
};

// Filling new memory costs several times what reading a local file does. So a block's first
// visit reads only the rows that it needs, into the thread's scratch memory, and the second caches
// it.
class FlatBlock final : public BlockVectors {
 public:
  FlatBlock(const IvfFile& file, ListBlock block, bool visited_before, bool floats_fit_cache,
            ListReads reads, Context& context)
      : BlockVectors(file.metric(), file.dimension()),
        file_(file),
        block_(block),
        visited_before_(visited_before),
        caches_floats_((visited_before && floats_fit_cache) || file.file().is_remote()),
        reads_(reads),
        context_(context) {}

  VectorRows All() override {
    if (!IsInMemory()) Load();
    return {values_, dimension(), block_.count};
  }

  void Measure(std::span<const float* const> queries, std::span<const std::uint32_t> picks,
               float* out) override {
    if (picks.empty() || !ReadsSingleRows(picks.size())) {
      BlockVectors::Measure(queries, picks, out);
      return;
    }
    thread_local Scratch<float> scratch;
    float* rows = scratch.Get(picks.size() * dimension());
    file_.ReadVectors(block_.list, block_.first, picks, rows, context_);
    if (!Distances(metric(), queries, {rows, dimension(), picks.size()}, out)) ThrowNotFinite();
  }

  Buffer<float> Copy(std::span<const std::uint32_t> picks) {
    Buffer<float> rows(picks.size() * dimension());
    if (ReadsSingleRows(picks.size())) {
      file_.ReadVectors(block_.list, block_.first, picks, rows.data(), context_);
    } else {
      for (std::size_t i = 0; i < picks.size(); ++i)
        std::copy_n(All().row(picks[i]), dimension(), &rows[i * dimension()]);
    }
    if (!AllFinite(rows)) ThrowNotFinite();
    return rows;
  }

  [[noreturn]] void ThrowNotFinite() const override { throw file_.NotFinite(block_.list); }

 private:
  CacheKey key() const { return {file_.id(), block_.list, block_.first}; }

  std::shared_ptr<const ByteCodes> FindCodes(bool many_queries) override {
    return CachedCodes(key(), many_queries || visited_before_);
  }

  bool IsInMemory() {
    if (values_ == nullptr && (cached_ = Cache::Global().Find<BlockFloats>(key())))
      values_ = cached_->values.get();
    return values_ != nullptr;
  }

  void Load() {
    const std::size_t size = block_.count * dimension();
    if (caches_floats_) {
      cached_ = Cache::Global().GetOrLoad<BlockFloats>(key(), context_, [&] {
        BlockFloats floats{AllocateOnHugePages(size), size};
        file_.ReadVectors(block_.list, block_.first, {floats.values.get(), size}, context_);
        return floats;
      });
      values_ = cached_->values.get();
    } else {
      thread_local Scratch<float> scratch;
      float* values = scratch.Get(size);
      file_.ReadVectors(block_.list, block_.first, {values, size}, context_);
      values_ = values;
    }
  }

  bool ReadsSingleRows(std::size_t rows) {
    // A local read costs about as much as copying this many bytes.
    constexpr std::size_t kRequestBytes = 4096;
    const std::size_t row_bytes = dimension() * sizeof(float);
    rows_read_ += rows;
    if (IsInMemory()) return false;
    const auto costs_less = [&](std::size_t request_bytes) {
      return rows_read_ * (request_bytes + row_bytes) < block_.count * row_bytes;
    };
    if (!file_.file().is_remote()) return !caches_floats_ && costs_less(kRequestBytes);
    // A batch of queries asks for the same rows again and again.
    if (reads_ == ListReads::kSingleRows && 2 * rows_read_ <= block_.count) return true;
    return reads_ != ListReads::kWhole && costs_less(kRequestCostBytes);
  }

  const IvfFile& file_;
  ListBlock block_;
  bool visited_before_;
  bool caches_floats_;
  ListReads reads_;
  Context& context_;
  std::shared_ptr<const BlockFloats> cached_;
  const float* values_ = nullptr;
  std::size_t rows_read_ = 0;
};

}  // namespace

ShardView::ShardView(std::shared_ptr<const IvfFile> file, RowRange range)
    : file_(std::move(file)), range_(range), block_rows_(BlockRowsOf(*file_)) {}

ShardView::ShardView(std::shared_ptr<const IvfFile> file, RowRange range, const RowSet& allowed,
                     bool by_slot, Context& context, ListReads reads)
    : ShardView(std::move(file), range) {
  reads_ = reads;
  // A single list is in the order of its ids already. The map from id to slot spans the whole
  // range, so it is not built for a range that holds few vectors.
  constexpr std::int64_t kMostRowsPerVector = 16;
  by_slot_ = by_slot && file_->list_count() > 1 &&
             range.size() / kMostRowsPerVector <= file_->vector_count();
  if (!by_slot_) {
    bits_ = Buffer<std::uint64_t>(WordsFor(range.size()));
    allowed.CopyBits(range, bits_);
    return;
  }
  const auto map = file_->Slots(context, reads == ListReads::kWhole ? Gaps::kRead : Gaps::kSkip);
  bits_ = Buffer<std::uint64_t>(WordsFor(file_->slot_count()));
  std::ranges::fill(bits_, 0);
  for (const RowId row : allowed.Ids(range)) {
    const std::uint32_t slot = map->slots[static_cast<std::size_t>(range.LocalIdOf(row))];
    if (slot != SlotMap::kAbsent) SetBit(bits_.data(), slot);
  }
}

std::span<const std::uint64_t> ShardView::SlotBits(ListBlock block) const {
  return {&bits_[(file_->first_slot(block.list) + block.first) / 64], WordsFor(block.count)};
}

bool ShardView::MayAllow(ListBlock block) const {
  return !by_slot_ ||
         std::ranges::any_of(SlotBits(block), [](std::uint64_t word) { return word != 0; });
}

BlockRows ShardView::AllowedIn(ListBlock block, const ListIds& ids) const {
  BlockRows rows{range_, {&ids.ids[block.first], block.count}, nullptr, block.count};
  if (by_slot_) {
    rows.mask = SlotBits(block).data();
  } else if (!bits_.empty()) {
    thread_local Scratch<std::uint64_t> scratch;
    std::uint64_t* mask = scratch.Get(WordsFor(block.count));
    GatherBits(bits_.data(), rows.ids, mask);
    rows.mask = mask;
  }
  if (rows.mask != nullptr) rows.allowed = CountSetBits({rows.mask, WordsFor(block.count)});
  return rows;
}

std::size_t ShardView::Scan(ListBlock block, std::span<const BlockQuery> queries,
                            std::uint32_t origin, bool floats_fit_cache, Context& context) const {
  const auto ids = IdsOf(block, context);
  BlockRows rows = AllowedIn(block, *ids);
  if (rows.allowed == 0) return 0;
  rows.origin = origin;

  if (const IvfCodec* codec = file_->codec()) {
    const auto codes = file_->Codes(block.list, context);
    thread_local Scratch<float> scratch;
    float* estimates = scratch.Get(64 * WordsFor(block.count));
    for (const BlockQuery& query : queries) {
      context.CheckCancelled();
      codec->Estimate(*query.prepared, {block.list, block.count, codes->data()}, rows.mask,
                      estimates);
      OfferAllowed({estimates, block.count}, rows, *query.collector);
    }
  } else {
    FlatBlock vectors(*file_, block, WasVisited(*ids, block.first / block_rows_), floats_fit_cache,
                      reads_, context);
    ScoreBlock(vectors, rows, queries, context);
  }
  return rows.allowed;
}

PickedRows ShardView::CopyAllowed(ListBlock block, Context& context) const {
  const auto ids = IdsOf(block, context);
  const BlockRows rows = AllowedIn(block, *ids);
  if (rows.allowed == 0) return {};
  std::vector<std::uint32_t> picks(rows.allowed + kSelectionPadding);
  std::iota(picks.begin(), picks.end(), 0);
  if (rows.mask != nullptr) SelectSetBits({rows.mask, WordsFor(block.count)}, picks.data());
  picks.resize(rows.allowed);
  PickedRows picked{{},
                    FlatBlock(*file_, block, /*visited_before=*/false, /*floats_fit_cache=*/false,
                              reads_, context)
                        .Copy(picks)};
  picked.ids.reserve(picks.size());
  for (const std::uint32_t pick : picks) picked.ids.push_back(rows.ids[pick]);
  return picked;
}

}  // namespace lakesift
