#include "scalar_index/postings.h"

#include <algorithm>
#include <utility>

#include "base/bits.h"

namespace lakesift {
namespace {

// Sorting one id takes about as long as clearing and scanning this many bits.
constexpr std::size_t kBitsPerSortedId = 2048;
// A key is large, and keeps a RowSet, if it has at least 1 / kMaxLargeKeys of the rows and at least
// kMinLargeKeyRows. Uniting RowSets is fast for each row, but has a fixed cost for each key.
constexpr std::uint64_t kMaxLargeKeys = 64;
constexpr std::uint64_t kMinLargeKeyRows = 256;

}  // namespace

void RowCollector::Add(std::span<const LocalId> ids) {
  if (words_.empty()) {
    if (std::cmp_less((few_.size() + ids.size()) * kBitsPerSortedId, range_.size())) {
      for (const LocalId id : ids) few_.push_back(range_.At(id));
      return;
    }
    words_.resize(WordsFor(range_.size()));
  }
  std::uint64_t* words = words_.data();
  const auto set = [words](LocalId id) { SetBit(words, static_cast<std::uint32_t>(id)); };
  // Four interleaved streams, since neighbouring ids often share a word and their stores would
  // stall.
  const std::size_t quarter = ids.size() / 4;
  for (std::size_t i = 0; i < quarter; ++i) {
    set(ids[i]);
    set(ids[i + quarter]);
    set(ids[i + 2 * quarter]);
    set(ids[i + 3 * quarter]);
  }
  for (const LocalId id : ids.subspan(4 * quarter)) set(id);
}

void RowCollector::Add(const RowSet& rows) { rows_ |= rows; }

void RowCollector::AddBits(std::span<const std::uint64_t> words) {
  LAKESIFT_CHECK(words.size() == WordsFor(range_.size()));
  if (words_.empty()) return words_.assign(words.begin(), words.end());
  OrBits(words.data(), 0, words_.data(), 0, words.size() * 64);
}

RowSet RowCollector::Finish() && {
  if (!words_.empty()) rows_.AddBits(range_, words_);
  std::ranges::sort(few_);
  rows_.Add(few_);
  return std::move(rows_);
}

bool IsLargeKey(std::uint64_t count, RowRange range) {
  return count >= kMinLargeKeyRows && std::cmp_greater_equal(count * kMaxLargeKeys, range.size());
}

void Postings::AddLargeKey(RowSet rows) {
  large_keys_.push_back({static_cast<std::uint32_t>(starts_.size() - 1), std::move(rows)});
  starts_.push_back(starts_.back());
}

void Postings::ReadVarints(ByteReader& in, std::uint64_t count, bool deltas) {
  if (count == 0 || count > in.remaining()) throw in.Corrupt("a key claims {} rows", count);
  const auto limit = static_cast<std::uint64_t>(range_.size());
  std::uint64_t base = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t number = in.ReadVarint("row id");
    if (number >= limit - base) throw in.Corrupt("a row id is outside the index's {} rows", limit);
    ids_.push_back(static_cast<LocalId>(base + number));
    if (deltas) base += number;
  }
  if (!IsLargeKey(count, range_)) return starts_.push_back(static_cast<std::uint32_t>(ids_.size()));
  RowCollector collector(range_);
  collector.Add(std::span(ids_).last(count));
  ids_.resize(starts_.back());
  AddLargeKey(std::move(collector).Finish());
}

void Postings::ReadRoaring64(ByteReader& in) {
  const std::size_t encoded_bytes = in.remaining();
  RowSet rows = RowSet::ReadRoaring64(in, range_);
  const auto count = static_cast<std::uint64_t>(rows.size());
  if (count == 0) throw in.Corrupt("a key has no rows");
  // More rows than bytes means run-length encoding, which would take far more memory as ids.
  if (IsLargeKey(count, range_) || count > encoded_bytes) return AddLargeKey(std::move(rows));
  for (const RowId id : rows.Ids(range_)) ids_.push_back(range_.LocalIdOf(id));
  starts_.push_back(static_cast<std::uint32_t>(ids_.size()));
}

void Postings::ShrinkToFit() {
  starts_.shrink_to_fit();
  ids_.shrink_to_fit();
}

std::size_t Postings::bytes() const {
  std::size_t total = (starts_.capacity() + ids_.capacity()) * sizeof(std::uint32_t);
  for (const LargeKey& large : large_keys_) total += sizeof(large) + large.rows.bytes();
  return total;
}

bool Postings::IsSubsetOf(const RowSet& rows) const {
  return std::ranges::all_of(ids_, [&](LocalId id) { return rows.Contains(range_.At(id)); }) &&
         std::ranges::all_of(large_keys_,
                             [&](const LargeKey& large) { return (large.rows - rows).empty(); });
}

void Postings::Collect(KeySpan keys, RowCollector& collector) const {
  if (starts_[keys.begin] < starts_[keys.end]) {
    collector.Add(std::span(ids_.data() + starts_[keys.begin], ids_.data() + starts_[keys.end]));
  }
  auto large = std::ranges::lower_bound(large_keys_, keys.begin, {}, &LargeKey::key);
  for (; large != large_keys_.end() && large->key < keys.end; ++large) collector.Add(large->rows);
}

void Postings::List(std::uint32_t key, std::vector<RowId>& rows) const {
  rows.clear();
  for (auto i = starts_[key]; i < starts_[key + 1]; ++i) rows.push_back(range_.At(ids_[i]));
  const auto large = std::ranges::lower_bound(large_keys_, key, {}, &LargeKey::key);
  if (large != large_keys_.end() && large->key == key) rows = large->rows.Ids(range_);
}

}  // namespace lakesift
