#include "scalar_index/merged_shards.h"

#include <algorithm>
#include <utility>

#include "base/bits.h"
#include "base/errors.h"
#include "scalar_index/index_readers.h"

namespace lakesift {
namespace {

// With this many, the bitmaps together are as large as the row ids.
constexpr std::size_t kBands = 32;
// Bounds the memory of a merge, whatever a file's keys and row sets expand to.
constexpr std::size_t kMaxBytesPerRow = 256;

KeyedRows Merge(const KeyedRows& a, const KeyedRows& b) {
  const KeyCodec& codec = a.keys.codec();
  KeyedRows both(codec);
  both.ids.reserve(a.ids.size() + b.ids.size());
  for (std::uint32_t i = 0, j = 0; i < a.keys.size() || j < b.keys.size();) {
    const bool from_a =
        j == b.keys.size() || (i < a.keys.size() && codec.Compare(a.keys[i], b.keys[j]) <= 0);
    const KeyedRows& from = from_a ? a : b;
    const std::uint32_t key = from_a ? i++ : j++;
    both.Append(from.keys[key], from.IdsOf(key));
  }
  return both;
}

// Splits by rows and not by pieces, so that a large piece is not copied at every level.
KeyedRows MergeAll(std::span<KeyedRows> pieces) {
  if (pieces.size() == 1) return std::move(pieces[0]);
  std::size_t total = 0;
  for (const KeyedRows& piece : pieces) total += piece.ids.size();
  std::size_t middle = 1;
  for (std::size_t rows = pieces[0].ids.size(); middle + 1 < pieces.size() && 2 * rows < total;)
    rows += pieces[middle++].ids.size();
  return Merge(MergeAll(pieces.first(middle)), MergeAll(pieces.subspan(middle)));
}

}  // namespace

void KeyedRows::Append(std::string_view key, std::span<const LocalId> rows) {
  if (rows.empty()) return;
  if (keys.size() == 0 || keys[keys.size() - 1] != key) {
    keys.Append(key);
    starts.emplace_back();
  }
  ids.insert(ids.end(), rows.begin(), rows.end());
  starts.back() = static_cast<std::uint32_t>(ids.size());
}

std::size_t KeyedRows::bytes() const {
  return keys.bytes() + (starts.capacity() + ids.capacity()) * sizeof(std::uint32_t);
}

std::optional<MergedShards::Contents> MergedShards::Read(const ScalarShard& shard, RowId origin,
                                                         Context& context) try {
  Contents contents;
  std::vector<KeyedRows>& pieces = contents.pieces;
  std::vector<LocalId> ids;
  std::size_t bytes = 0;
  for (const ScalarIndexFile& index : shard.files()) {
    const auto add = [&](std::string_view key, std::span<const RowId> rows) {
      bytes += key.size() + rows.size() * sizeof(LocalId);
      if (bytes > kMaxBytesPerRow * shard.rows().size()) throw Unsupported("it is too large");
      ids.clear();
      for (const RowId row : rows) ids.push_back(static_cast<LocalId>(row - origin));
      if (ids.empty()) return;
      const KeyList* keys = pieces.empty() ? nullptr : &pieces.back().keys;
      if (keys == nullptr || index.codec.Compare((*keys)[keys->size() - 1], key) > 0)
        pieces.emplace_back(index.codec);
      pieces.back().Append(key, ids);
    };
    const bool btree = index.kind == ScalarIndexKind::kBTree;
    (btree ? ListBTree : ListBitmap)(index, add, context);
    if (!index.summary.has_nulls) continue;
    RowCollector nulls(index.rows);
    (btree ? SearchBTree : SearchBitmap)(index, {.nulls = true}, nulls, context);
    contents.null_rows |= std::move(nulls).Finish();
  }
  return contents;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kCorrupt && error.kind() != ErrorKind::kUnsupported) throw;
  return std::nullopt;
}

MergedShards::MergedShards(std::vector<Contents> shards, RowRange range, const KeyCodec& codec)
    : range_(range), entries_(codec) {
  std::vector<KeyedRows> pieces;
  for (Contents& shard : shards) {
    std::ranges::move(shard.pieces, std::back_inserter(pieces));
    null_rows_ |= shard.null_rows;
  }
  if (!pieces.empty()) entries_ = MergeAll(pieces);
  entries_.keys.ShrinkToFit();
  entries_.starts.shrink_to_fit();

  const std::span<const LocalId> ids = entries_.ids;
  // A band of fewer ids than its bitmap has words would save nothing.
  ids_per_band_ = std::max(ids.size() / kBands, WordsFor(range.size()));
  for (std::size_t first = 0; first + ids_per_band_ <= ids.size(); first += ids_per_band_) {
    std::vector<std::uint64_t>& words = bands_.emplace_back(WordsFor(range.size()));
    for (const LocalId id : ids.subspan(first, ids_per_band_))
      SetBit(words.data(), static_cast<std::uint32_t>(id));
  }
  for (std::uint32_t key = 0; key < entries_.keys.size(); ++key) {
    if (!IsLargeKey(entries_.IdsOf(key).size(), range)) continue;
    RowCollector collector(range);
    collector.Add(entries_.IdsOf(key));
    large_keys_.emplace(key, std::move(collector).Finish());
  }
}

MergedShards::Contents MergedShards::ContentsBefore(RowId end) const {
  if (end >= range_.end) return {{entries_}, null_rows_};
  Contents contents{.null_rows = null_rows_.Within({range_.begin, end})};
  KeyedRows& kept = contents.pieces.emplace_back(entries_.keys.codec());
  std::vector<LocalId> ids;
  for (std::uint32_t key = 0; key < entries_.keys.size(); ++key) {
    ids.clear();
    std::ranges::copy_if(entries_.IdsOf(key), std::back_inserter(ids),
                         [&](LocalId id) { return range_.At(id) < end; });
    kept.Append(entries_.keys[key], ids);
  }
  return contents;
}

RowSet MergedShards::Lookup(const ColumnTest& column_test) const {
  const KeyTest test = ToKeyTest(column_test);
  std::vector<KeySpan> spans;
  entries_.keys.Select(test, spans);
  RowCollector collector(range_);
  if (test.nulls) collector.Add(null_rows_);
  const std::span<const LocalId> ids = entries_.ids;
  for (const KeySpan span : spans) {
    const auto large = large_keys_.find(span.begin);
    if (large != large_keys_.end() && span.end == span.begin + 1) {
      collector.Add(large->second);
      continue;
    }
    std::size_t next = entries_.starts[span.begin];
    const std::size_t end = entries_.starts[span.end];
    for (auto band = (next + ids_per_band_ - 1) / ids_per_band_; band < end / ids_per_band_;
         ++band) {
      collector.AddBits(bands_[band]);
      collector.Add(ids.subspan(next, band * ids_per_band_ - next));
      next = (band + 1) * ids_per_band_;
    }
    collector.Add(ids.subspan(next, end - next));
  }
  return std::move(collector).Finish();
}

std::size_t MergedShards::bytes() const {
  std::size_t total = entries_.bytes() + null_rows_.bytes() +
                      bands_.size() * WordsFor(range_.size()) * sizeof(std::uint64_t);
  for (const auto& [key, rows] : large_keys_) total += rows.bytes();
  return total;
}

}  // namespace lakesift
