// Tests strings against ranges and lists. Both settle most rows from a few bytes, without a branch.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <limits>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/row_set.h"
#include "expr/bit_words.h"
#include "expr/key_set.h"
#include "expr/value_lookup.h"
#include "expr/value_set.h"

namespace lakesift {
namespace {

constexpr std::size_t kHeadBytes = sizeof(std::uint64_t);
// Rows pass all the stages of a lookup this many at a time, while they are in the cache.
constexpr std::size_t kBlockRows = 1024;

constexpr std::array<std::uint64_t, kHeadBytes + 1> kLowBytes = {0x0,
                                                                 0xFF,
                                                                 0xFFFF,
                                                                 0xFF'FFFF,
                                                                 0xFFFF'FFFF,
                                                                 0xFF'FFFF'FFFF,
                                                                 0xFFFF'FFFF'FFFF,
                                                                 0xFF'FFFF'FFFF'FFFF,
                                                                 0xFFFF'FFFF'FFFF'FFFF};

// Up to eight bytes of `text`, padded with zeros. Bytes before `readable_end` may be read.
inline std::uint64_t HeadOf(std::string_view text, const char* readable_end) {
  std::uint64_t head = 0;
  if (readable_end - text.data() >= std::ptrdiff_t{kHeadBytes}) [[likely]] {
    std::memcpy(&head, text.data(), kHeadBytes);
    return head & kLowBytes[std::min(text.size(), kHeadBytes)];
  }
  for (std::size_t i = 0; i < text.size(); ++i) {
    head |= std::uint64_t{static_cast<unsigned char>(text[i])} << (8 * i);
  }
  return head;
}

const char* EndOf(std::string_view text) { return text.data() + text.size(); }
const char* EndOf(StringRows rows) { return rows.bytes + rows.offsets[rows.size]; }

// A lower key means a lower string.
inline std::int64_t OrderKey(std::string_view text, const char* readable_end) {
  return static_cast<std::int64_t>(__builtin_bswap64(HeadOf(text, readable_end)) ^
                                   (std::uint64_t{1} << 63));
}

// With a margin of 0, the keys of all strings that may be in the ranges. With 1, only the keys
// whose strings certainly are.
KeySet KeysOf(std::span<const ValueRange> ranges, int margin) {
  using Limits = std::numeric_limits<std::int64_t>;
  std::vector<KeyRange> keys;
  keys.reserve(ranges.size());
  for (const ValueRange& range : ranges) {
    KeyRange& key = keys.emplace_back(Limits::min(), Limits::max());
    if (const auto* low = std::get_if<std::string>(&range.low)) {
      key.low = Int128{OrderKey(*low, EndOf(*low))} + margin;
    }
    if (const auto* high = std::get_if<std::string>(&range.high)) {
      key.high = Int128{OrderKey(*high, EndOf(*high))} - margin;
    }
  }
  return {TypeKind::kBigInt, std::move(keys)};
}

class StringRangeLookup {
 public:
  explicit StringRangeLookup(std::span<const ValueRange> ranges)
      : ranges_(ranges.begin(), ranges.end()),
        possible_(KeysOf(ranges, 0)),
        certain_(KeysOf(ranges, 1)) {}

  void Mark(const arrow::Array& array, std::span<std::uint64_t> words) const {
    const StringRows rows = StringRowsOf(array);
    for (std::size_t first = 0; first < rows.size; first += kBlockRows) {
      const std::size_t count = std::min(kBlockRows, rows.size - first);
      MarkBlock(rows.Slice(first, count),
                words.subspan(first / 64, WordsFor(static_cast<std::int64_t>(count))));
    }
  }

 private:
  void MarkBlock(StringRows rows, std::span<std::uint64_t> words) const {
    std::array<std::int64_t, kBlockRows> keys{};
    const char* end = EndOf(rows);
    for (std::size_t row = 0; row < rows.size; ++row) keys[row] = OrderKey(rows[row], end);
    std::array<std::uint64_t, kBlockRows / 64> scratch;
    const std::span<std::uint64_t> doubtful(scratch.data(), words.size());
    certain_.Mark(keys.data(), rows.size, words);
    possible_.Mark(keys.data(), rows.size, doubtful);
    for (std::size_t w = 0; w < words.size(); ++w) doubtful[w] &= ~words[w];
    ClearBitsPast(rows.size, doubtful);
    KeepPassing(doubtful, [&](std::size_t row) { return StringInRanges(ranges_, rows[row]); });
    for (std::size_t w = 0; w < words.size(); ++w) words[w] |= doubtful[w];
  }

  std::vector<ValueRange> ranges_;
  KeySet possible_;
  KeySet certain_;
};

// Narrows the rows by length, then by a hash of their first and last bytes, and compares the rest.
class StringListLookup {
 public:
  explicit StringListLookup(std::span<const ValueRange> points)
      : hash_bits_(static_cast<int>(std::bit_width(points.size())) + kSpareHashBits),
        hashes_(std::size_t{1} << (hash_bits_ - 6)) {
    values_.reserve(points.size());
    for (const ValueRange& point : points) {
      const std::string& value = values_.emplace_back(std::get<std::string>(point.low));
      const auto length = static_cast<std::int32_t>(
          std::min<std::size_t>(value.size(), std::numeric_limits<std::int32_t>::max()));
      shortest_ = std::min(shortest_, length);
      longest_ = std::max(longest_, length);
      const std::uint64_t hash = HashOf(value, EndOf(value));
      hashes_[hash / 64] |= std::uint64_t{1} << (hash % 64);
    }
    if (values_.size() > kMaxScannedValues) table_ = {values_.begin(), values_.end()};
  }

  void Mark(const arrow::Array& array, std::span<std::uint64_t> words) const {
    const StringRows rows = StringRowsOf(array);
    const char* end = EndOf(rows);
    MarkLengthsBetween(rows, shortest_, longest_, words.data());
    ClearBitsPast(rows.size, words);
    for (std::size_t w = 0; w < words.size(); w += kBlockRows / 64) {
      const auto block = words.subspan(w, std::min(kBlockRows / 64, words.size() - w));
      KeepPassing(block, [&](std::size_t row) {
        const std::uint64_t hash = HashOf(rows[w * 64 + row], end);
        return (hashes_[hash / 64] >> (hash % 64)) & 1U;
      });
      KeepPassing(block, [&](std::size_t row) { return Contains(rows[w * 64 + row]); });
    }
  }

 private:
  // The bitmap has over 2^7 bits for each value, so under 1% of other strings get past it.
  static constexpr int kSpareHashBits = 7;
  // So few values are compared in turn, which spares hashing the whole string.
  static constexpr std::size_t kMaxScannedValues = 4;

  std::uint64_t HashOf(std::string_view text, const char* readable_end) const {
    constexpr std::uint64_t kMixer = 0x9E37'79B9'7F4A'7C15;
    const std::size_t tail_size = std::min(text.size(), kHeadBytes);
    const std::uint64_t tail = HeadOf({EndOf(text) - tail_size, tail_size}, readable_end);
    const std::uint64_t mixed = std::rotl(HeadOf(text, readable_end) * kMixer, 32) + tail;
    return (mixed + text.size()) * kMixer >> (64 - hash_bits_);
  }

  bool Contains(std::string_view text) const {
    return table_.empty() ? std::ranges::find(values_, text) != values_.end()
                          : table_.contains(text);
  }

  int hash_bits_;
  std::vector<std::uint64_t> hashes_;  // A bitmap.
  std::vector<std::string> values_;
  std::unordered_set<std::string_view> table_;  // Into `values_`, if they are many.
  std::int32_t shortest_ = std::numeric_limits<std::int32_t>::max();
  std::int32_t longest_ = 0;
};

}  // namespace

ValueLookup MakeStringLookup(std::span<const ValueRange> ranges) {
  if (std::ranges::all_of(ranges, IsPoint)) {
    return std::bind_front(&StringListLookup::Mark, std::make_shared<StringListLookup>(ranges));
  }
  return std::bind_front(&StringRangeLookup::Mark, StringRangeLookup(ranges));
}

}  // namespace lakesift
