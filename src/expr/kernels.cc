#include "expr/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <type_traits>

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
  // A block stays in the L1 cache for all the ranges.
  constexpr std::size_t kBlockWords = 16'384 / (kWordBits * sizeof(T));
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

void MarkKeysInRangesImpl(KeyType type, const void* values, std::size_t count,
                          std::span<const KeyRange> ranges, std::uint64_t* words) {
  switch (type) {
    case KeyType::kInt8:
      return MarkTyped<std::int8_t>(values, count, ranges, words);
    case KeyType::kInt16:
      return MarkTyped<std::int16_t>(values, count, ranges, words);
    case KeyType::kInt32:
      return MarkTyped<std::int32_t>(values, count, ranges, words);
    case KeyType::kInt64:
      return MarkTyped<std::int64_t>(values, count, ranges, words);
    case KeyType::kInt128:
      return MarkTyped<Halves>(values, count, ranges, words);
    case KeyType::kFloat:
      return MarkTyped<float>(values, count, ranges, words);
    case KeyType::kDouble:
      return MarkTyped<double>(values, count, ranges, words);
  }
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

// A needle of up to this many bytes is compared whole by FindCandidates.
constexpr std::size_t kProbes = 4;
constexpr std::size_t kChunkBytes = 4096;

// Lists the positions in [begin, end), whole words of them, where four of the needle's bytes are
// in place. `out` needs room for one more position than there can be.
HWY_INLINE std::size_t FindCandidates(const char* text, std::size_t begin, std::size_t end,
                                      std::size_t prefetch_end, std::string_view needle,
                                      std::uint32_t* HWY_RESTRICT out) {
  const Tag<std::uint8_t> d;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text);
  const std::size_t last = needle.size() - 1;
  const std::size_t second = last / 3;
  const std::size_t third = last * 2 / 3;
  const auto repeat = [&](std::size_t i)
                          HWY_ATTR { return hn::Set(d, static_cast<std::uint8_t>(needle[i])); };
  const auto first_byte = repeat(0);
  const auto second_byte = repeat(second);
  const auto third_byte = repeat(third);
  const auto last_byte = repeat(last);
  std::size_t count = 0;
  for (std::size_t base = begin; base < end; base += kWordBits) {
    __builtin_prefetch(bytes + std::min(base + kChunkBytes, prefetch_end));
    std::uint64_t hits = WordOf(d, [&](std::size_t i) HWY_ATTR {
      const std::uint8_t* at = bytes + base + i;
      auto difference = hn::Xor(hn::LoadU(d, at), first_byte);
      difference = hn::Or(difference, hn::Xor(hn::LoadU(d, at + second), second_byte));
      difference = hn::Or(difference, hn::Xor(hn::LoadU(d, at + third), third_byte));
      difference = hn::Or(difference, hn::Xor(hn::LoadU(d, at + last), last_byte));
      return hn::Eq(difference, hn::Zero(d));
    });
    // Writing two positions, wanted or not, spares a branch that could not be predicted.
    do {
      HWY_UNROLL(2)
      for (int i = 0; i < 2; ++i) {
        out[count] = static_cast<std::uint32_t>(base + std::countr_zero(hits));
        count += hits != 0 ? 1 : 0;
        hits &= hits - 1;
      }
    } while (hits != 0);
  }
  return count;
}

// The row that holds byte `position`, which is not before `row`.
HWY_INLINE std::size_t RowAt(StringRows rows, std::size_t row, std::int32_t position) {
  constexpr std::size_t kWindow = 32;
  const hn::CappedTag<std::int32_t, kWindow> d;
  const auto wanted = hn::Set(d, position);
  while (row + kWindow <= rows.size) {
    std::size_t ended = 0;
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kWindow; i += hn::MaxLanes(d)) {
      ended += hn::CountTrue(d, hn::Le(hn::LoadU(d, rows.offsets + row + 1 + i), wanted));
    }
    row += ended;
    if (ended < kWindow) return row;
  }
  while (rows.offsets[row + 1] <= position) ++row;
  return row;
}

void MarkContainingImpl(StringRows rows, std::string_view needle, std::uint64_t* words) {
  std::fill_n(words, (rows.size + kWordBits - 1) / kWordBits, 0);
  auto position = static_cast<std::size_t>(rows.offsets[0]);
  const auto bytes_end = static_cast<std::size_t>(rows.offsets[rows.size]);
  if (bytes_end - position < needle.size()) return;
  const std::size_t starts_end = bytes_end - needle.size() + 1;

  std::size_t row = 0;
  std::size_t row_end = 0;
  const auto consider = [&](std::size_t start, bool compare) HWY_ATTR {
    if (start < row_end) return;
    if (compare && std::memcmp(rows.bytes + start, needle.data(), needle.size()) != 0) return;
    row = RowAt(rows, row, static_cast<std::int32_t>(start));
    row_end = static_cast<std::size_t>(rows.offsets[row + 1]);
    // If this match runs into the next row, so would any later one in this row.
    const std::uint64_t fits = start + needle.size() <= row_end ? 1 : 0;
    words[row / kWordBits] |= fits << (row % kWordBits);
  };

  std::array<std::uint32_t, kChunkBytes + 1> starts;
  while (starts_end - position >= kWordBits) {
    const std::size_t end =
        position + std::min(kChunkBytes, (starts_end - position) / kWordBits * kWordBits);
    const std::size_t count =
        FindCandidates(rows.bytes, position, end, bytes_end - 1, needle, starts.data());
    for (std::size_t i = 0; i < count; ++i) consider(starts[i], needle.size() > kProbes);
    position = end;
  }
  for (; position < starts_end; ++position) {
    if (rows.bytes[position] == needle.front()) consider(position, true);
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

void MarkKeysInRanges(KeyType type, const void* values, std::size_t count,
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
