#include "expr/kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "types/units.h"

// clang-format off
#include "base/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "expr/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lakesift::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kWordBits = 64;

template <typename T>
using Tag = hn::CappedTag<T, kWordBits>;

// Joins the masks that `test(i)` gives for 64 values into a word.
template <typename D, typename Test>
HWY_INLINE std::uint64_t WordOf(D d, const Test& test) {
  std::uint64_t word = 0;
  HWY_UNROLL(8)
  for (std::size_t i = 0; i < kWordBits; i += hn::MaxLanes(d)) {
    word |= hn::BitsFromMask(d, test(i)) << i;
  }
  return word;
}

template <typename T>
HWY_INLINE auto LoadKeys(const T* values) {
  using Key = hwy::MakeSigned<T>;
  const Tag<Key> d;
  const auto bits = hn::BitCast(d, hn::LoadU(Tag<T>(), values));
  if constexpr (std::is_floating_point_v<T>) {
    const auto nan = hn::Set(d, static_cast<Key>(sizeof(T) == 4 ? kFloatNanKey : kDoubleNanKey));
    const auto size = hn::And(bits, hn::Set(d, hwy::LimitsMax<Key>()));
    return hn::IfThenElse(hn::Lt(size, nan), hn::IfNegativeThenElse(bits, hn::Neg(size), size),
                          nan);
  } else {
    return bits;
  }
}

// A key is in a range if its unsigned distance from the low end is at most the range's width.
template <typename T>
void AddRange(const T* values, std::size_t word_count, const KeyRange& range,
              std::uint64_t* HWY_RESTRICT words) {
  using Unsigned = hwy::MakeUnsigned<T>;
  const Tag<Unsigned> d;
  const auto low = hn::Set(d, static_cast<Unsigned>(range.low));
  const auto width = hn::Set(d, static_cast<Unsigned>(range.high - range.low));
  for (std::size_t w = 0; w < word_count; ++w, values += kWordBits) {
    words[w] |= WordOf(d, [&](std::size_t i) HWY_ATTR {
      return hn::Le(hn::Sub(hn::BitCast(d, LoadKeys(values + i)), low), width);
    });
  }
}

// Arrow aligns a decimal to 8 bytes only.
using Halves = std::array<std::uint64_t, 2>;

void AddRange(const Halves* values, std::size_t word_count, const KeyRange& range,
              std::uint64_t* HWY_RESTRICT words) {
  const Tag<std::uint64_t> d;
  const auto low = static_cast<unsigned __int128>(range.low);
  const auto width = static_cast<unsigned __int128>(range.high) - low;
  const auto low_bottom = hn::Set(d, static_cast<std::uint64_t>(low));
  const auto low_top = hn::Set(d, static_cast<std::uint64_t>(low >> kWordBits));
  const auto width_bottom = hn::Set(d, static_cast<std::uint64_t>(width));
  const auto width_top = hn::Set(d, static_cast<std::uint64_t>(width >> kWordBits));
  for (std::size_t w = 0; w < word_count; ++w, values += kWordBits) {
    words[w] |= WordOf(d, [&](std::size_t i) HWY_ATTR {
      auto bottom = hn::Zero(d);
      auto top = hn::Zero(d);
      hn::LoadInterleaved2(d, reinterpret_cast<const std::uint64_t*>(values + i), bottom, top);
      const auto minus_borrow = hn::VecFromMask(d, hn::Lt(bottom, low_bottom));
      top = hn::Add(hn::Sub(top, low_top), minus_borrow);
      bottom = hn::Sub(bottom, low_bottom);
      return hn::Or(hn::Lt(top, width_top),
                    hn::And(hn::Eq(top, width_top), hn::Le(bottom, width_bottom)));
    });
  }
}

template <typename T>
void MarkTyped(const void* data, std::size_t count, std::span<const KeyRange> ranges,
               std::uint64_t* words) {
  const auto mark = [&](const T* values, std::size_t word_count, std::uint64_t* out) HWY_ATTR {
    std::fill_n(out, word_count, 0);
    for (const KeyRange& range : ranges) AddRange(values, word_count, range, out);
  };
  constexpr std::size_t kBlockBytes = 16'384;  // Stays in the L1 cache for all the ranges.
  constexpr std::size_t kBlockWords = kBlockBytes / (kWordBits * sizeof(T));
  const T* values = static_cast<const T*>(data);
  const std::size_t whole_words = count / kWordBits;
  for (std::size_t w = 0; w < whole_words; w += kBlockWords) {
    mark(values + w * kWordBits, std::min(kBlockWords, whole_words - w), words + w);
  }
  if (count % kWordBits == 0) return;
  std::array<T, kWordBits> padded{};
  std::memcpy(padded.data(), values + whole_words * kWordBits, count % kWordBits * sizeof(T));
  mark(padded.data(), 1, words + whole_words);
}

void MarkKeysInRangesImpl(TypeKind type, const void* values, std::size_t count,
                          std::span<const KeyRange> ranges, std::uint64_t* words) {
  WithStorageType(type, [&]<typename T>(T) {
    MarkTyped<std::conditional_t<std::is_same_v<T, Int128>, Halves, T>>(values, count, ranges,
                                                                        words);
  });
}

void MarkLengthsBetweenImpl(StringRows rows, std::int32_t shortest, std::int32_t longest,
                            std::uint64_t* words) {
  const Tag<std::int32_t> d;
  const auto low = hn::Set(d, shortest);
  const auto high = hn::Set(d, longest);
  std::array<std::int32_t, kWordBits + 1> padded{};
  for (std::size_t row = 0; row < rows.size; row += kWordBits) {
    const std::int32_t* offsets = rows.offsets + row;
    if (rows.size - row < kWordBits) {
      std::copy_n(offsets, rows.size - row + 1, padded.begin());
      offsets = padded.data();
    }
    words[row / kWordBits] = WordOf(d, [&](std::size_t i) HWY_ATTR {
      const auto length = hn::Sub(hn::LoadU(d, offsets + i + 1), hn::LoadU(d, offsets + i));
      return hn::And(hn::Ge(length, low), hn::Le(length, high));
    });
  }
}

// Text is searched this much at a time, which bounds the list of candidate positions.
constexpr std::size_t kChunkBytes = 8192;
// Positions that FindCandidates stores for each word without a branch. Any further ones need a
// loop.
constexpr std::size_t kUnconditionalWrites = 3;

// Lists the positions in [begin, end), whole words of them, where three of the needle's bytes are
// in place. `out` needs room for kUnconditionalWrites more positions than there can be.
HWY_INLINE std::size_t FindCandidates(const char* text, std::size_t begin, std::size_t end,
                                      std::size_t prefetch_end, std::string_view needle,
                                      std::uint32_t* HWY_RESTRICT out) {
  const Tag<std::uint8_t> d;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text);
  const std::size_t last = needle.size() - 1;
  const std::size_t middle = last / 2;
  const auto repeat = [&](std::size_t i)
                          HWY_ATTR { return hn::Set(d, static_cast<std::uint8_t>(needle[i])); };
  const auto first_byte = repeat(0);
  const auto middle_byte = repeat(middle);
  const auto last_byte = repeat(last);
  std::size_t count = 0;
  for (std::size_t base = begin; base < end; base += kWordBits) {
    __builtin_prefetch(bytes + std::min(base + kChunkBytes / 2, prefetch_end));
    std::uint64_t hits = WordOf(d, [&](std::size_t i) HWY_ATTR {
      const std::uint8_t* at = bytes + base + i;
      auto difference = hn::Xor(hn::LoadU(d, at), first_byte);
      difference = hn::Or(difference, hn::Xor(hn::LoadU(d, at + middle), middle_byte));
      difference = hn::Or(difference, hn::Xor(hn::LoadU(d, at + last), last_byte));
      return hn::Eq(difference, hn::Zero(d));
    });
    // Writing three positions, wanted or not, spares a branch that could not be predicted.
    const std::size_t found = hwy::PopCount(hits);
    const auto take = [&](std::size_t i) HWY_ATTR {
      constexpr std::uint64_t kLast = std::uint64_t{1} << (kWordBits - 1);
      out[count + i] =
          static_cast<std::uint32_t>(base + hwy::Num0BitsBelowLS1Bit_Nonzero64(hits | kLast));
      hits &= hits - 1;
    };
    HWY_UNROLL(3)
    for (std::size_t i = 0; i < kUnconditionalWrites; ++i) take(i);
    for (std::size_t i = kUnconditionalWrites; HWY_UNLIKELY(i < found); ++i) take(i);
    count += found;
  }
  return count;
}

// Finds the row that holds a byte, among up to 256 rows, in two vector comparisons. Unlike a scan
// that resumes at the previous row, the searches are independent, so the CPU overlaps them.
class RowFinder {
 public:
  static constexpr std::size_t kFanOut = 16;
  static constexpr std::size_t kRows = kFanOut * kFanOut;

  RowFinder(const std::int32_t* offsets, std::size_t rows) : offsets_(offsets) {
    if (rows < kRows) {
      std::fill(std::copy_n(offsets, rows + 1, padded_.begin()), padded_.end(), offsets[rows]);
      offsets_ = padded_.data();
    }
    for (std::size_t i = 0; i < kFanOut; ++i) group_ends_[i] = offsets_[(i + 1) * kFanOut];
  }
  RowFinder(const RowFinder&) = delete;
  RowFinder& operator=(const RowFinder&) = delete;
  ~RowFinder() = default;

  // `position` is inside one of the rows.
  HWY_INLINE std::size_t RowAt(std::int32_t position) const {
    const std::size_t first = kFanOut * CountUpTo(group_ends_.data(), position);
    return first + CountUpTo(offsets_ + first + 1, position);
  }

 private:
  static HWY_INLINE std::size_t CountUpTo(const std::int32_t* ends, std::int32_t position) {
    const hn::CappedTag<std::int32_t, kFanOut> d;
    std::size_t count = 0;
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kFanOut; i += hn::MaxLanes(d)) {
      count += hn::CountTrue(d, hn::Le(hn::LoadU(d, ends + i), hn::Set(d, position)));
    }
    return count;
  }

  const std::int32_t* offsets_;
  std::array<std::int32_t, kFanOut> group_ends_;
  std::array<std::int32_t, kRows + 1> padded_;
};

// For at most RowFinder::kRows rows. The bytes up to `readable` may be read.
void MarkContainingFew(StringRows rows, std::size_t readable, std::string_view needle,
                       std::uint64_t* HWY_RESTRICT words) {
  const RowFinder finder(rows.offsets, rows.size);
  // A match that runs into the next row does not count.
  const auto mark = [&](std::size_t start, bool matches) HWY_ATTR {
    const std::size_t row = finder.RowAt(static_cast<std::int32_t>(start));
    const bool fits = start + needle.size() <= static_cast<std::size_t>(rows.offsets[row + 1]);
    words[row / kWordBits] |=
        (static_cast<std::uint64_t>(matches) & static_cast<std::uint64_t>(fits))
        << (row % kWordBits);
  };
  const auto matches_at = [&](std::size_t start) {
    return std::memcmp(rows.bytes + start, needle.data(), needle.size()) == 0;
  };
  // The needle's first eight bytes are compared at once.
  std::uint64_t head = 0;
  const std::size_t head_size = std::min(needle.size(), sizeof(head));
  std::memcpy(&head, needle.data(), head_size);
  const std::uint64_t head_mask = ~std::uint64_t{0} >> (8 * (sizeof(head) - head_size));

  auto position = static_cast<std::size_t>(rows.offsets[0]);
  const auto rows_end = static_cast<std::size_t>(rows.offsets[rows.size]);
  const std::size_t vector_end =
      readable - std::min(readable, kWordBits + needle.size() + sizeof(head));
  std::array<std::uint32_t, kChunkBytes + kUnconditionalWrites> starts;
  while (position < std::min(rows_end, vector_end)) {
    const std::size_t end =
        position +
        std::min(kChunkBytes, hwy::RoundUpTo(std::min(rows_end, vector_end) - position, kWordBits));
    std::size_t count =
        FindCandidates(rows.bytes, position, end, readable - 1, needle, starts.data());
    while (count > 0 && starts[count - 1] >= rows_end) --count;
    for (const std::size_t start : std::span(starts).first(count)) {
      std::uint64_t text = 0;
      std::memcpy(&text, rows.bytes + start, sizeof(text));
      const bool same_head = (text & head_mask) == head;
      mark(start, needle.size() > sizeof(head) ? same_head && matches_at(start) : same_head);
    }
    position = end;
  }
  for (; position + needle.size() <= rows_end; ++position) {
    if (rows.bytes[position] == needle.front()) mark(position, matches_at(position));
  }
}

void MarkContainingImpl(StringRows rows, std::string_view needle, std::uint64_t* words) {
  std::fill_n(words, (rows.size + kWordBits - 1) / kWordBits, 0);
  const auto readable = static_cast<std::size_t>(rows.offsets[rows.size]);
  for (std::size_t first = 0; first < rows.size; first += RowFinder::kRows) {
    for (std::size_t ahead = first + RowFinder::kRows;
         ahead < std::min(rows.size, first + 2 * RowFinder::kRows); ahead += RowFinder::kFanOut) {
      __builtin_prefetch(rows.offsets + ahead);
    }
    const StringRows few = rows.Slice(first, std::min(RowFinder::kRows, rows.size - first));
    MarkContainingFew(few, readable, needle, words + first / kWordBits);
  }
}

bool LowerAsciiImpl(std::string_view text, char* out) {
  const Tag<std::uint8_t> d;
  const auto* from = reinterpret_cast<const std::uint8_t*>(text.data());
  auto* to = reinterpret_cast<std::uint8_t*>(out);
  auto seen = hn::Zero(d);
  const auto lower = [&](hn::Vec<decltype(d)> bytes) HWY_ATTR {
    seen = hn::Or(seen, bytes);
    const auto is_upper = hn::Le(hn::Sub(bytes, hn::Set(d, 'A')), hn::Set(d, 'Z' - 'A'));
    return hn::IfThenElse(is_upper, hn::Add(bytes, hn::Set(d, 'a' - 'A')), bytes);
  };
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= text.size(); i += hn::Lanes(d)) {
    hn::StoreU(lower(hn::LoadU(d, from + i)), d, to + i);
  }
  hn::StoreN(lower(hn::LoadN(d, from + i, text.size() - i)), d, to + i, text.size() - i);
  return hn::AllTrue(d, hn::Lt(seen, hn::Set(d, 0x80)));
}

}  // namespace
}  // namespace lakesift::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakesift {

HWY_EXPORT(MarkKeysInRangesImpl);
HWY_EXPORT(MarkLengthsBetweenImpl);
HWY_EXPORT(MarkContainingImpl);
HWY_EXPORT(LowerAsciiImpl);

void MarkKeysInRanges(TypeKind type, const void* values, std::size_t count,
                      std::span<const KeyRange> ranges, std::uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(MarkKeysInRangesImpl)(type, values, count, ranges, words);
}

void MarkLengthsBetween(StringRows rows, std::int32_t shortest, std::int32_t longest,
                        std::uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(MarkLengthsBetweenImpl)(rows, shortest, longest, words);
}

void MarkContaining(StringRows rows, std::string_view needle, std::uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(MarkContainingImpl)(rows, needle, words);
}

bool LowerAscii(std::string_view text, char* out) {
  return HWY_DYNAMIC_DISPATCH(LowerAsciiImpl)(text, out);
}

}  // namespace lakesift
#endif
