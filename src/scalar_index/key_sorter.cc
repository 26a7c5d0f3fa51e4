#include "scalar_index/key_sorter.h"

#include <arrow/array.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/buffer.h"
#include "base/errors.h"
#include "expr/key_set.h"
#include "scalar_index/key_summary.h"
#include "types/units.h"

namespace lakesift {
namespace {

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;
constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
// Fewer entries than this are sorted by comparison, since a radix pass has a fixed cost.
constexpr std::size_t kMinRadixSorted = 128;
constexpr std::size_t kKeysPerCancelCheck = 1 << 12;

KeyCodec CodecOf(const DataType& type) {
  const std::optional<KeyCodec> codec = KeyCodec::For(type);
  if (!codec) throw InvalidArgument("{} cannot be the key of an index", type.ToString());
  return *codec;
}

// Eight bytes of `text` from `depth` on, padded with zeros, as a number of the same order.
std::uint64_t WordAt(std::string_view text, std::size_t depth) {
  std::uint64_t word = 0;
  if (depth + kWordBytes <= text.size()) {
    std::memcpy(&word, text.data() + depth, kWordBytes);
  } else if (depth < text.size()) {
    std::memcpy(&word, text.data() + depth, text.size() - depth);
  }
  return __builtin_bswap64(word);
}

// Stable. Makes a pass only for the bytes in which the words differ.
template <typename Entry>
void RadixSort(std::span<Entry> entries, Entry* scratch, Context& context) {
  std::uint64_t differing = 0;
  for (const Entry& entry : entries) differing |= entry.word ^ entries.front().word;
  std::span<Entry> from = entries;
  std::span<Entry> to(scratch, entries.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if (((differing >> shift) & 0xFF) == 0) continue;
    context.CheckCancelled();
    std::array<std::size_t, 256> next{};
    for (const Entry& entry : from) ++next[(entry.word >> shift) & 0xFF];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
    for (const Entry& entry : from) to[next[(entry.word >> shift) & 0xFF]++] = entry;
    std::swap(from, to);
  }
  if (from.data() != entries.data()) std::ranges::copy(from, entries.begin());
}

// Calls visit(run) for each maximal run of entries that are the same as its first.
template <typename Entry, typename Same, typename Visit>
void ForEachRun(std::span<Entry> entries, const Same& same, const Visit& visit) {
  while (!entries.empty()) {
    std::size_t size = 1;
    while (size < entries.size() && same(entries.front(), entries[size])) ++size;
    visit(entries.first(size));
    entries = entries.subspan(size);
  }
}

}  // namespace

KeySorter::KeySorter(const DataType& column)
    : has_lists_(column.kind == TypeKind::kArray),
      type_(KeyTypeOf(column)),
      codec_(CodecOf(type_)) {}

std::string_view KeySorter::TextOf(const Entry& entry) const {
  const std::size_t begin = text_offsets_[entry.text];
  return {texts_.data() + begin, text_offsets_[entry.text + 1] - begin};
}

std::int64_t KeySorter::bytes() const {
  return static_cast<std::int64_t>(2 * entries_.size() * sizeof(Entry) + texts_.size() +
                                   text_offsets_.size() * sizeof(std::size_t) +
                                   null_rows_.size() * sizeof(LocalId));
}

void KeySorter::AddText(std::string_view text, LocalId row) {
  entries_.push_back({0, row, static_cast<std::uint32_t>(entries_.size())});
  texts_ += text;
  text_offsets_.push_back(texts_.size());
}

void KeySorter::AddValue(const arrow::Array& values, std::int64_t index, LocalId row) {
  const auto add = [&](std::int64_t ordinal) {
    entries_.push_back({static_cast<std::uint64_t>(ordinal) ^ kSignBit, row, 0});
  };
  switch (type_.kind) {
    case TypeKind::kString:
      return AddText(static_cast<const arrow::StringArray&>(values).GetView(index), row);
    case TypeKind::kBoolean:
      return add(static_cast<const arrow::BooleanArray&>(values).Value(index) ? 1 : 0);
    case TypeKind::kDecimal: {
      std::array<std::uint64_t, 2> halves;  // Low, high.
      std::memcpy(halves.data(), static_cast<const arrow::Decimal128Array&>(values).GetValue(index),
                  sizeof(halves));
      if (!has_texts()) return add(static_cast<std::int64_t>(halves[0]));
      const std::array text{__builtin_bswap64(halves[1] ^ kSignBit), __builtin_bswap64(halves[0])};
      return AddText({reinterpret_cast<const char*>(text.data()), sizeof(text)}, row);
    }
    default:
      return WithStorageType(type_.kind, [&]<typename T>(T /*tag*/) {
        const T value = values.data()->GetValues<T>(1)[index];
        add(std::is_floating_point_v<T> ? KeyOf(static_cast<double>(value))
                                        : static_cast<std::int64_t>(value));
      });
  }
}

void KeySorter::AddElements(const arrow::Array& lists, std::int64_t index, LocalId row) {
  const auto& list = static_cast<const arrow::ListArray&>(lists);
  if (list.IsNull(index)) return;
  const arrow::Array& elements = *list.values();
  for (std::int64_t i = list.value_offset(index); i < list.value_offset(index + 1); ++i) {
    if (elements.IsValid(i)) AddValue(elements, i, row);
  }
}

void KeySorter::Add(const arrow::Array& values, LocalId first, std::span<const LocalId> rows) {
  row_count_ += std::ssize(rows);
  for (const LocalId row : rows) {
    const std::int64_t index = static_cast<std::int64_t>(row) - static_cast<std::int64_t>(first);
    if (has_lists_) {
      AddElements(values, index, row);
    } else if (values.IsNull(index)) {
      null_rows_.push_back(row);
    } else {
      AddValue(values, index, row);
    }
  }
}

void KeySorter::Sort(Context& context) {
  Buffer<Entry> scratch(entries_.size());
  if (!has_texts()) return RadixSort<Entry>(entries_, scratch.data(), context);

  // Each group's texts, padded with zeros, agree in the bytes before its depth.
  std::vector<std::pair<std::span<Entry>, std::size_t>> groups{{entries_, 0}};
  while (!groups.empty()) {
    const auto [group, depth] = groups.back();
    groups.pop_back();
    context.CheckCancelled();
    bool exhausted = true;
    for (Entry& entry : group) {
      const std::string_view text = TextOf(entry);
      exhausted = exhausted && text.size() <= depth;
      entry.word = WordAt(text, depth);
    }
    if (exhausted && group.size() >= kMinRadixSorted) {
      // They can differ only in how many zero bytes they end with.
      for (Entry& entry : group) entry.word = TextOf(entry).size();
      RadixSort(group, scratch.data(), context);
      continue;
    }
    const auto by_text = [&](const Entry& a, const Entry& b) {
      if (a.word != b.word) return a.word < b.word;
      return std::pair(TextOf(a), a.row) < std::pair(TextOf(b), b.row);
    };
    if (group.size() < kMinRadixSorted) {
      std::ranges::sort(group, by_text);
      continue;
    }
    RadixSort(group, scratch.data(), context);
    ForEachRun(
        group, [](const Entry& a, const Entry& b) { return a.word == b.word; },
        [&](std::span<Entry> run) {
          if (run.size() > 1) groups.emplace_back(run, depth + kWordBytes);
        });
  }
}

void KeySorter::AppendKey(const Entry& entry, std::string& out) const {
  if (codec_.is_string()) {
    out += TextOf(entry);
  } else if (has_texts()) {
    const auto high = static_cast<std::int64_t>(WordAt(TextOf(entry), 0) ^ kSignBit);
    codec_.AppendKey((Int128{high} << 64) | WordAt(TextOf(entry), kWordBytes), out);
  } else {
    const auto stored = static_cast<std::int64_t>(entry.word ^ kSignBit);
    codec_.AppendKey(Int128{stored} * NanosPerUnit(type_), out);
  }
}

std::string KeySorter::Write(ScalarIndexWriter& writer, Context& context) && {
  Sort(context);
  const bool texts = has_texts();
  std::string key;
  std::vector<LocalId> rows;
  std::size_t keys = 0;
  ForEachRun<Entry>(
      entries_,
      [&](const Entry& a, const Entry& b) {
        return a.word == b.word && (!texts || TextOf(a) == TextOf(b));
      },
      [&](std::span<const Entry> run) {
        if (++keys % kKeysPerCancelCheck == 0) context.CheckCancelled();
        key.clear();
        AppendKey(run.front(), key);
        rows.clear();
        for (const Entry& entry : run) {
          // An array may repeat an element.
          if (rows.empty() || rows.back() != entry.row) rows.push_back(entry.row);
        }
        writer.Add(key, rows);
      });
  std::string meta = writer.Finish(null_rows_);
  if (has_lists_) AppendElementType(type_, meta);
  return meta;
}

}  // namespace lakesift
