#include "scalar_index/key_list.h"

#include <arrow/array.h>
#include <arrow/buffer.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "base/bits.h"
#include "base/row_set.h"
#include "expr/evaluate.h"

namespace lakesift {
namespace {

// The first position of [0, size) for which `holds` is false. The ends are tried first, because
// most blocks of a wide range lie wholly inside it.
template <typename Holds>
std::uint32_t PartitionPoint(std::uint32_t size, const Holds& holds) {
  if (size == 0 || !holds(0)) return 0;
  if (holds(size - 1)) return size;
  return *std::ranges::partition_point(std::views::iota(0U, size), holds);
}

}  // namespace

KeyTest ToKeyTest(const ColumnTest& test) {
  if (const auto* set = std::get_if<ValueSet>(&test.test)) return {set->ranges, set->includes_null};
  if (const auto* contains = std::get_if<ContainsTest>(&test.test))
    return {.elements = contains->elements};
  return {.pattern = &test};
}

void AppendSpan(std::vector<KeySpan>& spans, KeySpan span) {
  if (span.begin >= span.end) return;
  if (!spans.empty() && span.begin <= spans.back().end) {
    spans.back().end = std::max(spans.back().end, span.end);
  } else {
    spans.push_back(span);
  }
}

void KeyList::Read(ByteReader& in) {
  const std::string_view key = AsText(in.ReadBytes(in.ReadVarint("key size"), "key"));
  if (!codec_.IsValid(key)) {
    throw in.Corrupt("a key of {} bytes does not fit the column's type", key.size());
  }
  if (text_.size() + key.size() > std::numeric_limits<std::int32_t>::max()) {
    throw Unsupported("it has over 2 GiB of keys");
  }
  Append(key);
}

void KeyList::Append(std::string_view key) {
  text_.append(key);
  offsets_.push_back(static_cast<std::int32_t>(text_.size()));
}

void KeyList::ShrinkToFit() {
  text_.shrink_to_fit();
  offsets_.shrink_to_fit();
}

bool KeyList::IsAscending() const {
  for (std::uint32_t i = 1; i < size(); ++i) {
    if (codec_.Compare((*this)[i - 1], (*this)[i]) > 0) return false;
  }
  return true;
}

bool KeyList::IsBelow(std::uint32_t i, const ValueRange& range) const {
  if (IsNull(range.low)) return false;
  const std::weak_ordering order = codec_.CompareToValue((*this)[i], range.low);
  return range.includes_low ? order < 0 : order <= 0;
}

bool KeyList::IsAbove(std::uint32_t i, const ValueRange& range) const {
  if (IsNull(range.high)) return false;
  const std::weak_ordering order = codec_.CompareToValue((*this)[i], range.high);
  return range.includes_high ? order > 0 : order >= 0;
}

KeySpan KeyList::Find(const ValueRange& range) const {
  return {PartitionPoint(size(), [&](std::uint32_t i) { return IsBelow(i, range); }),
          PartitionPoint(size(), [&](std::uint32_t i) { return !IsAbove(i, range); })};
}

void KeyList::Select(const KeyTest& test, std::vector<KeySpan>& spans) const {
  spans.clear();
  if (size() == 0) return;
  if (test.pattern != nullptr) return SelectByPattern(*test.pattern, spans);
  if (!test.elements.empty()) return SelectElements(test.elements, spans);
  auto range =
      std::ranges::partition_point(test.ranges, [&](const ValueRange& r) { return IsAbove(0, r); });
  for (; range != test.ranges.end() && !IsBelow(size() - 1, *range); ++range) {
    AppendSpan(spans, Find(*range));
  }
}

void KeyList::SelectElements(std::span<const Value> elements, std::vector<KeySpan>& spans) const {
  auto element = std::ranges::partition_point(
      elements, [&](const Value& value) { return codec_.CompareToValue((*this)[0], value) > 0; });
  for (std::uint32_t next = 0; element != elements.end() && next < size(); ++element) {
    const auto order = [&](std::uint32_t i) { return codec_.CompareToValue((*this)[i], *element); };
    const std::uint32_t first = *std::ranges::partition_point(
        std::views::iota(next, size()), [&](std::uint32_t i) { return order(i) < 0; });
    for (next = first; next < size() && order(next) == 0;) ++next;
    AppendSpan(spans, {first, next});
  }
}

void KeyList::SelectByPattern(const ColumnTest& pattern, std::vector<KeySpan>& spans) const {
  const arrow::StringArray keys(size(), arrow::Buffer::Wrap(offsets_),
                                arrow::Buffer::Wrap(text_.data(), text_.size()));
  std::vector<std::uint64_t> words(WordsFor(size()));
  Evaluate(pattern, keys, words);
  ForEachSetBit(words, [&](std::size_t bit) {
    const auto key = static_cast<std::uint32_t>(bit);
    AppendSpan(spans, {key, key + 1});
  });
}

}  // namespace lakesift
