#include "vector/shard.h"

#include <algorithm>
#include <utility>

#include "base/bits.h"
#include "base/scratch.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

std::uint32_t BlockRowsOf(const IvfFile& file) {
  if (file.codec() != nullptr) return IvfFile::kMaxRows;
  constexpr std::size_t kBlockBytes = 2 << 20;
  const std::size_t rows = kBlockBytes / (file.dimension() * sizeof(float));
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(rows / 64 * 64, 64, 8192));
}

struct BlockFloats {
  Buffer<float> values;

  std::size_t bytes() const { return values.bytes(); }
};

class FlatBlock final : public BlockVectors {
 public:
  FlatBlock(const IvfFile& file, ListBlock block, const ListIds& ids, bool keep, Context& context)
      : BlockVectors(file.metric(), file.dimension(), KeyOf(file, block)),
        file_(file),
        block_(block),
        ids_(ids),
        keep_(keep),
        context_(context) {}

  VectorRows All() override {
    if (!IsCached()) {
      floats_ = Cache::Global().Insert(
          KeyOf(file_, block_),
          BlockFloats{file_.ReadVectors(block_.list, block_.first, block_.count, context_)});
    }
    return {floats_->values.data(), dimension(), block_.count};
  }

  void Measure(std::span<const float* const> queries, std::span<const std::uint32_t> picks,
               float* out) override {
    if (picks.empty() || IsCached() || !ReadsSingleRows(picks.size())) {
      BlockVectors::Measure(queries, picks, out);
      return;
    }
    const Buffer<float> rows = file_.ReadVectors(block_.list, block_.first, picks, context_);
    if (!Distances(metric(), queries, {rows.data(), dimension(), picks.size()}, out))
      ThrowNotFinite();
  }

 private:
  static CacheKey KeyOf(const IvfFile& file, ListBlock block) {
    return {file.id(), block.list, block.first};
  }

  bool IsCached() {
    if (floats_ == nullptr) floats_ = Cache::Global().Find<BlockFloats>(KeyOf(file_, block_));
    return floats_ != nullptr;
  }

  bool ReadsSingleRows(std::size_t rows) {
    // A local read costs about as much as copying this many bytes.
    constexpr std::size_t kRequestBytes = 2048;
    const std::size_t row_bytes = dimension() * sizeof(float);
    rows_read_ += rows;
    if (file_.file().is_remote() ||
        rows_read_ * (kRequestBytes + row_bytes) > block_.count * row_bytes)
      return false;
    return !keep_ || rows_read_ > rows || !ids_.sampled->exchange(true);
  }

  bool WasUsedBefore() override { return IsCached(); }

  [[noreturn]] void ThrowNotFinite() const override {
    throw Corrupt("{} is damaged: a vector of list {} is not finite", file_.file().path(),
                  block_.list);
  }

  const IvfFile& file_;
  ListBlock block_;
  const ListIds& ids_;
  bool keep_;
  Context& context_;
  std::shared_ptr<const BlockFloats> floats_;
  std::size_t rows_read_ = 0;
};

class DecodedBlock final : public BlockVectors {
 public:
  DecodedBlock(const IvfFile& file, const IvfCodec::List& list)
      : BlockVectors(file.metric(), file.dimension(), std::nullopt),
        values_(list.count * file.dimension()) {
    file.codec()->Decode(list, values_.data());
    if (!AllFinite(values_))
      throw Corrupt("{} is damaged: a vector of list {} is not finite", file.file().path(),
                    list.number);
    for (std::size_t i = 0; metric() == Metric::kCosine && i < list.count; ++i) {
      Normalize({&values_[i * dimension()], dimension()});
    }
  }

  VectorRows All() override { return {values_.data(), dimension(), values_.size() / dimension()}; }

 private:
  bool WasUsedBefore() override { return false; }

  Buffer<float> values_;
};

}  // namespace

Shard::Shard(std::shared_ptr<const IvfFile> file, RowRange range)
    : file_(std::move(file)), range_(range), block_rows_(BlockRowsOf(*file_)) {}

Shard::Shard(std::shared_ptr<const IvfFile> file, RowRange range, const RowSet& allowed,
             bool by_slot, Context& context)
    : Shard(std::move(file), range) {
  // A lone list is in the order of its ids already.
  by_slot_ = by_slot && file_->list_count() > 1;
  if (!by_slot_) {
    bits_ = Buffer<std::uint64_t>(WordsFor(range.size()));
    allowed.CopyBits(range, bits_);
    return;
  }
  const auto map = file_->Slots(context);
  bits_ = Buffer<std::uint64_t>(WordsFor(file_->slot_count()));
  std::ranges::fill(bits_, 0);
  for (const RowId row : allowed.Ids(range)) {
    const std::uint32_t slot = map->slots[static_cast<std::size_t>(range.LocalIdOf(row))];
    if (slot != SlotMap::kAbsent) SetBit(bits_.data(), slot);
  }
}

std::span<const std::uint64_t> Shard::SlotBits(ListBlock block) const {
  return {&bits_[(file_->first_slot(block.list) + block.first) / 64], WordsFor(block.count)};
}

bool Shard::MayAllow(ListBlock block) const {
  return !by_slot_ ||
         std::ranges::any_of(SlotBits(block), [](std::uint64_t word) { return word != 0; });
}

std::size_t Shard::Scan(ListBlock block, std::span<const Probe> probes,

                        std::uint32_t origin, bool keep, Context& context) const {
  const auto ids = file_->Ids(block.list, context);
  BlockRows rows{range_, {&ids->ids[block.first], block.count}, nullptr, block.count, origin};
  if (by_slot_) {
    rows.mask = SlotBits(block).data();
  } else if (!bits_.empty()) {
    thread_local Scratch<std::uint64_t> scratch;
    std::uint64_t* mask = scratch.Get(WordsFor(block.count));
    GatherBits(bits_.data(), rows.ids, mask);
    rows.mask = mask;
  }
  if (rows.mask != nullptr) rows.allowed = CountSetBits({rows.mask, WordsFor(block.count)});
  if (rows.allowed == 0) return 0;

  if (const IvfCodec* codec = file_->codec()) {
    const auto codes = file_->Codes(block.list, context);
    thread_local Scratch<float> scratch;
    float* estimates = scratch.Get(64 * WordsFor(block.count));
    for (const Probe& probe : probes) {
      context.CheckCancelled();
      codec->Estimate(*probe.prepared, {block.list, block.count, codes->codes.data()}, rows.mask,
                      estimates);
      OfferAllowed({estimates, block.count}, rows, *probe.top);
    }
  } else {
    FlatBlock vectors(*file_, block, *ids, keep, context);
    ScoreBlock(vectors, rows, probes, context);
  }
  return rows.allowed;
}

void Shard::VisitVectors(ListBlock block,
                         const std::function<void(BlockVectors&, BlockRows)>& visit,
                         Context& context) const {
  const auto ids = file_->Ids(block.list, context);
  const BlockRows rows{range_, {&ids->ids[block.first], block.count}, nullptr, block.count};
  if (file_->codec() != nullptr) {
    DecodedBlock vectors(
        *file_, {block.list, block.count, file_->Codes(block.list, context)->codes.data()});
    visit(vectors, rows);
  } else {
    FlatBlock vectors(*file_, block, *ids, /*keep=*/true, context);
    visit(vectors, rows);
  }
}

}  // namespace lakesift
