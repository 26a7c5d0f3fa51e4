#include "companion/segment_view.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/bits.h"
#include "base/row_set.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

constexpr std::size_t kGroupRows = ListLayout::kGroupRows;
// For one search, about this many rows for each list are placed. If more are allowed, and more are
// not, they are a sample by which the lists' allowed rows are estimated.
constexpr std::int64_t kPlacedRowsPerList = 4;
// Finding a list costs about as much as scanning this many of its groups.
constexpr float kListOverhead = 2;
// A filter that allows a larger share of the rows leaves the lists much as they were.
constexpr float kMostAllowed = 0.98F;

// Rows are placed a batch at a time, a step for all before the next, so that their lookups overlap.
constexpr std::size_t kBatch = 1024;

// Gives `visit` batches of the ids whose bits are set in pick(w, bits[w]).
template <typename Pick, typename Visit>
void ForEachBatch(const Buffer<std::uint64_t>& bits, const Pick& pick, const Visit& visit) {
  std::array<std::uint32_t, kBatch + 64> ids;
  for (std::size_t w = 0; w < bits.size();) {
    std::size_t count = 0;
    for (; w < bits.size() && count < kBatch; ++w) {
      for (std::uint64_t word = pick(w, bits[w]); word != 0; word &= word - 1)
        ids[count++] = static_cast<std::uint32_t>(64 * w + std::countr_zero(word));
    }
    visit(std::span(ids).first(count));
  }
}

// Turns ascending ids into slots, and leaves out those that have none.
std::span<std::uint32_t> ToSlots(std::span<std::uint32_t> ids, const SegmentSlots& map) {
  while (!ids.empty() && ids.back() >= map.slots.size()) ids = ids.first(ids.size() - 1);
  for (std::uint32_t& id : ids) id = map.slots[id];
  return {ids.begin(), std::ranges::remove(ids, SegmentSlots::kAbsent).begin()};
}

}  // namespace

SegmentView::SegmentView(std::shared_ptr<const Segment> segment) : segment_(std::move(segment)) {
  CountAllRows();
  Finish();
}

SegmentView::SegmentView(std::shared_ptr<const Segment> segment, std::span<const RowId> allowed,
                         Context& context)
    : segment_(std::move(segment)), slots_(segment_->Slots(context)) {
  CountAllRows();
  const RowRange span = segment_->head().span();
  std::vector<std::uint32_t> ids(allowed.size());
  std::ranges::transform(allowed, ids.begin(),
                         [&](RowId row) { return static_cast<std::uint32_t>(row - span.begin); });
  if (slots_->slots.empty()) {
    Buffer<std::uint64_t> bits(WordsFor(span.size()));
    std::ranges::fill(bits, 0);
    for (const std::uint32_t id : ids) SetBit(bits.data(), id);
    LookUpEachList(bits);
  } else {
    StartBySlot(/*all_allowed=*/false);
    for (std::size_t first = 0; first < ids.size(); first += kBatch)
      FlipIds(std::span(ids).subspan(first, std::min(kBatch, ids.size() - first)), false);
  }
  Finish();
}

SegmentView::SegmentView(std::shared_ptr<const Segment> segment, Buffer<std::uint64_t> bits,
                         std::int64_t allowed, bool reused, Context& context)
    : segment_(std::move(segment)) {
  CountAllRows();
  const std::int64_t refused = segment_->head().span().size() - allowed;
  const std::int64_t placed = kPlacedRowsPerList * std::ssize(segment_->head().lists);
  const std::span<const LocalId> sample = segment_->head().sample;
  if (!reused && allowed >= 4 * placed && !sample.empty() && segment_->UnfetchedIdBytes() > 0 &&
      EstimateEvenly(bits, allowed, sample)) {
    by_id_ = std::move(bits);
    Finish();
    return;
  }
  slots_ = segment_->Slots(context);
  if (slots_->slots.empty()) {
    LookUpEachList(bits);
  } else if (reused || std::min(allowed, refused) < 4 * placed) {
    LayOutBySlot(bits, refused < allowed);
  } else {
    by_id_ = std::move(bits);
    if (!EstimateEvenly(by_id_, allowed, slots_->sample))
      EstimateRows(std::min<std::size_t>(64, std::bit_floor<std::size_t>(allowed / placed)));
  }
  Finish();
}

void SegmentView::CountAllRows() {
  const std::vector<ListEntry>& lists = segment_->head().lists;
  rows_ = Buffer<float>(segment_->model().size());
  std::ranges::fill(rows_, 0.0F);
  for (std::size_t i = 0; i < lists.size(); ++i) rows_[i] = static_cast<float>(lists[i].rows);
}

void SegmentView::StartBySlot(bool all_allowed) {
  const std::vector<ListEntry>& lists = segment_->head().lists;
  by_slot_ = Buffer<std::uint16_t>(segment_->group_count());
  std::ranges::fill(by_slot_, all_allowed ? UINT16_MAX : 0);
  counts_.resize(lists.size());
  for (std::size_t i = 0; all_allowed && i < lists.size(); ++i) {
    counts_[i] = lists[i].rows;
    if (const std::size_t last = lists[i].rows % kGroupRows; last != 0)
      by_slot_[segment_->first_group(i + 1) - 1] = static_cast<std::uint16_t>((1U << last) - 1);
  }
}

void SegmentView::FlipIds(std::span<std::uint32_t> ids, bool were_allowed) {
  const std::span<std::uint32_t> slots = ToSlots(ids, *slots_);
  for (const std::uint32_t slot : slots)
    by_slot_[slot / kGroupRows] ^= static_cast<std::uint16_t>(1U << (slot % kGroupRows));
  for (std::uint32_t& slot : slots) slot = segment_->ListOfSlot(slot);
  const std::uint32_t change = were_allowed ? UINT32_MAX : 1;  // It wraps, and so subtracts.
  for (const std::uint32_t list : slots) counts_[list] += change;
}

void SegmentView::LayOutBySlot(const Buffer<std::uint64_t>& bits, bool mostly_allowed) {
  StartBySlot(mostly_allowed);
  const std::uint64_t flip = mostly_allowed ? UINT64_MAX : 0;
  ForEachBatch(
      bits, [&](std::size_t, std::uint64_t word) { return word ^ flip; },
      [&](std::span<std::uint32_t> ids) { FlipIds(ids, mostly_allowed); });
}

void SegmentView::LookUpEachList(const Buffer<std::uint64_t>& bits) {
  by_slot_ = Buffer<std::uint16_t>(segment_->group_count());
  std::vector<std::uint64_t> words;
  for (const ListEntry& list : segment_->head().lists) {
    const std::size_t first = segment_->first_group(counts_.size());
    words.resize(WordsFor(list.rows));
    GatherBits(bits.data(), {slots_->ids.data() + first * kGroupRows, list.rows}, words.data());
    const auto* masks = reinterpret_cast<const GroupMask*>(words.data());
    for (std::size_t g = 0; g < ListLayout::GroupsOf(list.rows); ++g)
      by_slot_[first + g] = masks[g];
    counts_.push_back(static_cast<std::uint32_t>(CountSetBits(words)));
  }
}

bool SegmentView::EstimateEvenly(const Buffer<std::uint64_t>& bits, std::int64_t allowed,
                                 std::span<const LocalId> sample) {
  constexpr std::size_t kSampled = SegmentHead::kSampledIds;
  const std::size_t lists = segment_->head().lists.size();
  Buffer<std::uint64_t> passed(WordsFor(std::ssize(sample)));
  GatherBits(bits.data(), sample, passed.data());
  const auto hits_of = [&](std::size_t list) {
    constexpr std::array<float, 16> kSetBits = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    return kSetBits[passed[list * kSampled / 64] >> (list * kSampled % 64) & 15];
  };
  const float share =
      std::min(1.0F, static_cast<float>(allowed) / static_cast<float>(segment_->head().rows + 1));
  float squares = 0;
  float counted = 0;
  for (std::size_t i = 0; i < lists; ++i) {
    const float excess = hits_of(i) - kSampled * share;
    const float is_whole = rows_[i] >= kSampled ? 1 : 0;  // A shorter list's sample has repeats.
    squares += is_whole * excess * excess;
    counted += is_whole;
  }
  constexpr float kMostDispersion = 1.15F;  // It is 1 by chance, and kSampled at the most.
  if (share < kMostAllowed && squares >= kMostDispersion * kSampled * share * (1 - share) * counted)
    return false;
  // A few lists may still have far more than their share.
  for (std::size_t i = 0; i < lists; ++i) rows_[i] *= std::max(share, (hits_of(i) - 2) / kSampled);
  return true;
}

void SegmentView::EstimateRows(std::size_t stride) {
  std::uint64_t comb = 0;
  for (std::size_t bit = 0; bit < 64; bit += stride) comb |= std::uint64_t{1} << bit;
  std::vector<std::uint32_t> sampled(segment_->head().lists.size());
  ForEachBatch(
      by_id_,
      [&](std::size_t w, std::uint64_t word) {
        // The comb is shifted at random, so that it falls in step with no pattern of the filter.
        return word & std::rotl(comb, static_cast<int>(w * 0x9E3779B97F4A7C15 >> 58));
      },
      [&](std::span<std::uint32_t> ids) {
        for (const std::uint32_t slot : ToSlots(ids, *slots_))
          ++sampled[segment_->ListOfSlot(slot)];
      });
  TestForChance(sampled);
  // A list that the sample missed may still hold allowed rows.
  for (std::size_t i = 0; i < sampled.size(); ++i) {
    rows_[i] =
        std::min(rows_[i], (static_cast<float>(sampled[i]) + 0.5F) * static_cast<float>(stride));
  }
}

// Pearson's test, of how many of each list's rows were counted.
void SegmentView::TestForChance(std::span<const std::uint32_t> counts) {
  constexpr float kMostDispersion = 1.25F;  // It is 1 by chance.
  const float share =
      static_cast<float>(std::reduce(counts.begin(), counts.end(), std::size_t{0})) /
      static_cast<float>(segment_->head().rows);
  if (!(share < kMostAllowed)) return;
  float squares = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const float excess = static_cast<float>(counts[i]) - share * rows_[i];
    squares += excess * excess / std::max(rows_[i], 1.0F);
  }
  follows_vectors_ =
      squares > kMostDispersion * share * (1 - share) * static_cast<float>(counts.size());
}

void SegmentView::Finish() {
  if (!counts_.empty()) {
    slots_ = nullptr;
    TestForChance(counts_);
    std::ranges::copy(counts_, rows_.begin());
  }
  const std::size_t coded_lists = segment_->head().lists.size() - 1;
  rows_[coded_lists] = 0;
  inverse_costs_ = Buffer<float>(rows_.size());
  std::fill(&inverse_costs_[coded_lists], inverse_costs_.end(), 0.0F);
  // Few rows cost less than their groups, unless each row of the list has to be looked up.
  const float least_rows = by_id_.empty() ? 0 : kNoLimit;
  float lists = 0;
  float rows = 0;
  float cost = 0;
  for (std::size_t i = 0; i < coded_lists; ++i) {
    const auto groups = static_cast<float>(segment_->first_group(i + 1) - segment_->first_group(i));
    const float own_cost = kListOverhead + std::min(groups, std::max(rows_[i], least_rows));
    const auto is_open = static_cast<float>(rows_[i] > 0);
    inverse_costs_[i] = is_open / own_cost;
    lists += is_open;
    rows += rows_[i];
    cost += is_open * own_cost;
  }
  open_lists_ = lists;
  total_rows_ = rows;
  total_cost_ = cost;
}

SegmentView::Allowed SegmentView::AllowedIn(std::uint32_t list, std::vector<std::uint64_t>& scratch,
                                            const std::uint8_t* records) const {
  const std::size_t first = segment_->first_group(list);
  const std::uint32_t rows = segment_->head().lists[list].rows;
  if (!counts_.empty()) return {by_slot_.data() + first, counts_[list]};
  if (by_id_.empty()) return {nullptr, rows};
  scratch.resize(WordsFor(rows));
  if (slots_ != nullptr) {
    GatherBits(by_id_.data(), {slots_->ids.data() + first * kGroupRows, rows}, scratch.data());
  } else {
    std::ranges::fill(scratch, 0);
    const std::size_t stride = segment_->head().layout().record_bytes();
    const std::int64_t span = segment_->head().span().size();
    for (std::size_t row = 0; row < rows; ++row) {
      std::uint32_t id = 0;
      std::memcpy(&id, records + row * stride + offsetof(RowRecord, id), sizeof(id));
      if (id >= span) throw segment_->Damaged("a row is outside its sources");
      if (TestBit(by_id_.data(), id)) SetBit(scratch.data(), row);
    }
  }
  return {reinterpret_cast<const GroupMask*>(scratch.data()), CountSetBits(scratch)};
}

void SegmentView::PrefetchAllowed(std::uint32_t list) const {
  if (by_id_.empty() || slots_ == nullptr) return;
  constexpr std::size_t kMostGroups = 32;  // The hardware follows a longer list by itself.
  const std::size_t first = segment_->first_group(list);
  const std::size_t end =
      std::min<std::size_t>(segment_->first_group(list + 1), first + kMostGroups);
  for (std::size_t g = first; g < end; ++g) hwy::Prefetch(&slots_->ids[g * kGroupRows]);
}

// No such filter is simulated, so forecasts are trusted no more than they are by default.
float SegmentView::greatest_caution() const {
  return std::max(1.0F, std::ranges::max(segment_->head().cautions.by_filter));
}

float SegmentView::caution() const {
  if (follows_vectors_) return greatest_caution();
  const auto& cautions = segment_->head().cautions.by_filter;
  const float sparseness = static_cast<float>(segment_->head().rows + 1) / (total_rows_ + 1);
  const float steps =
      std::max(0.0F, std::log(sparseness) / std::log(static_cast<float>(Cautions::kSparser)));
  // A sparser filter than was simulated needs more still.
  constexpr float kRisePerStep = 0.2F;
  const auto last = static_cast<float>(cautions.size() - 1);
  if (steps >= last) return cautions.back() + kRisePerStep * (steps - last);
  const auto below = static_cast<std::size_t>(steps);
  // What a sparser filter saves does not set in evenly.
  return std::lerp(cautions[below], std::max(cautions[below], cautions[below + 1]),
                   steps - static_cast<float>(below));
}

std::size_t SegmentView::bytes() const {
  return by_id_.bytes() + by_slot_.bytes() + counts_.size() * sizeof(counts_[0]) + rows_.bytes() +
         inverse_costs_.bytes() + (slots_ != nullptr && segment_->file() ? slots_->bytes() : 0);
}

}  // namespace lakesift
