#include "expr/key_set.h"

#include <arrow/util/bit_util.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "expr/bit_words.h"
#include "types/units.h"

namespace lakesift {
namespace {

using UInt128 = unsigned __int128;

// Up to here, a SIMD pass for each range beats a lookup for each value.
constexpr std::size_t kMaxScannedRanges = 8;
// The size of the bitmap that screens values before a binary search. More buckets let fewer false
// positives through, and take more of the CPU's cache.
constexpr std::size_t kBucketsPerRange = 256;
constexpr std::size_t kMinBuckets = std::size_t{1} << 16;

template <typename Key>
Key FloatKey(Key bits, Key nan_key) {
  const Key size = bits & std::numeric_limits<Key>::max();
  if (size >= nan_key) return nan_key;
  return bits < 0 ? -size : size;
}

template <typename T>
auto KeyAt(const void* values, std::size_t row) {
  T value;
  std::memcpy(&value, static_cast<const char*>(values) + row * sizeof(T), sizeof(T));
  if constexpr (std::is_floating_point_v<T>) {
    return KeyOf(value);
  } else {
    return value;
  }
}

}  // namespace

std::int32_t KeyOf(float value) {
  return FloatKey(std::bit_cast<std::int32_t>(value), kFloatNanKey);
}

std::int64_t KeyOf(double value) {
  return FloatKey(std::bit_cast<std::int64_t>(value), kDoubleNanKey);
}

KeySet::KeySet(TypeKind type, std::vector<KeyRange> ranges)
    : type_(type), ranges_(std::move(ranges)) {
  const Int128 highest = MaxStoredInteger(type);
  std::size_t kept = 0;
  for (const KeyRange& given : ranges_) {
    const KeyRange range{std::max(given.low, -highest - 1), std::min(given.high, highest)};
    if (range.low > range.high) continue;
    if (kept > 0 && range.low <= ranges_[kept - 1].high) {
      ranges_[kept - 1].high = std::max(ranges_[kept - 1].high, range.high);
    } else {
      ranges_[kept++] = range;
    }
  }
  ranges_.resize(kept);
  if (kept > kMaxScannedRanges) FillBuckets();
}

void KeySet::FillBuckets() {
  const auto bucket_of = [&](Int128 key) {
    return (static_cast<UInt128>(key) - static_cast<UInt128>(ranges_.front().low)) >> shift_;
  };
  const std::size_t most = std::max(kMinBuckets, ranges_.size() * kBucketsPerRange);
  while (bucket_of(ranges_.back().high) >= most) ++shift_;
  bucket_count_ = static_cast<std::size_t>(bucket_of(ranges_.back().high)) + 1;
  buckets_.resize(bucket_count_ / 64 + 1);
  for (const KeyRange& range : ranges_) {
    const auto first = static_cast<std::int64_t>(bucket_of(range.low));
    const auto last = static_cast<std::int64_t>(bucket_of(range.high));
    arrow::bit_util::SetBitsTo(reinterpret_cast<std::uint8_t*>(buckets_.data()), first,
                               last + 1 - first, true);
  }
}

template <typename T>
void KeySet::MarkByBuckets(const void* values, std::size_t count,
                           std::span<std::uint64_t> words) const {
  using Unsigned = std::conditional_t<sizeof(T) == sizeof(UInt128), UInt128, std::uint64_t>;
  const auto lowest = static_cast<Unsigned>(ranges_.front().low);
  MarkPassing(count, words.data(), [&](std::size_t row) {
    const Unsigned distance = static_cast<Unsigned>(KeyAt<T>(values, row)) - lowest;
    const auto bucket =
        static_cast<std::size_t>(std::min<Unsigned>(distance >> shift_, bucket_count_));
    return (buckets_[bucket / 64] >> (bucket % 64)) & 1U;
  });
  if (shift_ == 0) return;
  KeepPassing(words, [&](std::size_t row) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): a TINYINT is a number.
    const Int128 key = KeyAt<T>(values, row);
    const auto range = std::ranges::lower_bound(ranges_, key, {}, &KeyRange::high);
    return range != ranges_.end() && range->low <= key;
  });
}

void KeySet::Mark(const void* values, std::size_t count, std::span<std::uint64_t> words) const {
  if (buckets_.empty()) {
    MarkKeysInRanges(type_, values, count, ranges_, words.data());
  } else {
    WithStorageType(type_,
                    [&](auto value) { MarkByBuckets<decltype(value)>(values, count, words); });
  }
}

}  // namespace lakesift
