// Every filtered search makes both conversions. CRoaring has no call that imports a dense bitmap,
// and none that exports a range of one, so both go through its portable serialisation, in which a
// dense container is a plain copy of its words: https://github.com/RoaringBitmap/RoaringFormatSpec
#include "base/roaring_bits.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <string>
#include <vector>

#include "base/bits.h"
#include "base/buffer.h"
#include "base/byte_reader.h"
#include "base/byte_writer.h"

namespace lakesift {
namespace {

using roaring::Roaring;

// These are fixed by the format. A container holds the values that share their upper 16 bits, its
// key, as an array, a bitset or runs.
constexpr std::int64_t kContainerValues = 1 << 16;
constexpr std::size_t kContainerWords = kContainerValues / 64;
constexpr std::size_t kMaxArrayValues = 4096;
constexpr std::uint32_t kCookieWithoutRuns = 12346;
constexpr std::size_t kMinContainersWithOffsets = 4;  // Without runs, there are always offsets.

// A set that spans more than this many times the wanted range is cut down to it first. That copies
// the range's containers once more, and saves serialising all the others.
constexpr std::int64_t kMaxSpanRatio = 3;

// Calls visit(first value, cardinality, whether it is runs) for each container. Each call must
// consume the container's body from `in`.
template <typename Visit>
void ForEachContainer(ByteReader& in, const Visit& visit) {
  const auto cookie = in.ReadLe<std::uint32_t>("cookie");
  const bool has_runs = cookie != kCookieWithoutRuns;
  const std::size_t count = has_runs ? (cookie >> 16) + 1 : in.ReadLe<std::uint32_t>("count");
  const ByteSpan run_flags = in.ReadBytes(has_runs ? (count + 7) / 8 : 0, "run flags");
  ByteReader headers = in.ReadSlice(count * sizeof(std::uint32_t), "headers");
  if (!has_runs || count >= kMinContainersWithOffsets) {
    in.ReadBytes(count * sizeof(std::uint32_t), "offsets");
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t first = headers.ReadLe<std::uint16_t>("key") * kContainerValues;
    const std::size_t cardinality = headers.ReadLe<std::uint16_t>("cardinality") + 1;
    visit(first, cardinality, has_runs && (run_flags[i / 8] >> (i % 8) & 1) != 0);
  }
}

Buffer<std::uint8_t> Serialize(const Roaring& values) {
  Buffer<std::uint8_t> bytes(values.getSizeInBytes());
  values.write(reinterpret_cast<char*>(bytes.data()));
  return bytes;
}

// The containers that overlap the range, and perhaps others.
Buffer<std::uint8_t> SerializeAround(const Roaring& values, std::int64_t begin, std::int64_t end) {
  if (values.maximum() - values.minimum() <= kMaxSpanRatio * (end - begin))
    return Serialize(values);
  Roaring window;
  window.addRange(begin & -kContainerValues, (end + kContainerValues - 1) & -kContainerValues);
  return Serialize(values & window);
}

}  // namespace

Roaring RoaringFromBits(const std::uint64_t* words, std::size_t first_bit, std::int64_t begin,
                        std::int64_t end) {
  // The header takes a word, and one more for each container. It is put just before the bodies.
  const std::size_t max_count = (end - 1) / kContainerValues - begin / kContainerValues + 1;
  Buffer<std::uint64_t> buffer(1 + max_count + max_count * kContainerWords);
  std::uint64_t* const bodies = buffer.data() + 1 + max_count;
  std::vector<std::uint16_t> keys;
  for (std::int64_t first = begin & -kContainerValues; first < end; first += kContainerValues) {
    const std::span body(bodies + keys.size() * kContainerWords, kContainerWords);
    const std::int64_t from = std::max(begin, first);
    std::ranges::fill(body, 0);
    OrBits(words, first_bit + (from - begin), body.data(), from - first,
           std::min(end, first + kContainerValues) - from);
    if (std::ranges::any_of(body, [](std::uint64_t word) { return word != 0; })) {
      keys.push_back(static_cast<std::uint16_t>(first / kContainerValues));
    }
  }

  // Each container is declared full, which makes it a bitset. The repair that CRoaring offers for
  // its lazy operations then counts the bits and turns sparse bitsets into arrays, with SIMD.
  constexpr std::size_t kBodyBytes = kContainerWords * sizeof(std::uint64_t);
  const std::size_t header_bytes = (1 + keys.size()) * sizeof(std::uint64_t);
  std::string header;
  AppendLe(header, kCookieWithoutRuns);
  AppendLe(header, static_cast<std::uint32_t>(keys.size()));
  for (const std::uint16_t key : keys) {
    AppendLe(header, key);
    AppendLe(header, static_cast<std::uint16_t>(kContainerValues - 1));
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    AppendLe(header, static_cast<std::uint32_t>(header_bytes + i * kBodyBytes));
  }
  char* const start = reinterpret_cast<char*>(bodies) - header_bytes;
  header.copy(start, header_bytes);
  Roaring values = OwnRoaring(roaring::api::roaring_bitmap_portable_deserialize_safe(
      start, header_bytes + keys.size() * kBodyBytes));
  roaring::api::roaring_bitmap_repair_after_lazy(&values.roaring);
  return values;
}

void OrRoaringIntoBits(const Roaring& values, std::int64_t begin, std::int64_t end,
                       std::uint64_t* words, std::size_t first_bit) {
  const Buffer<std::uint8_t> bytes = SerializeAround(values, begin, end);
  ByteReader in(bytes, "a row set");
  ForEachContainer(in, [&](std::int64_t first, std::size_t cardinality, bool is_runs) {
    // The container's values from `low` to `high` are wanted, and value v goes to bit v + shift.
    const std::int64_t low = std::clamp<std::int64_t>(begin - first, 0, kContainerValues);
    const std::int64_t high = std::clamp<std::int64_t>(end - first, 0, kContainerValues);
    const std::int64_t shift = static_cast<std::int64_t>(first_bit) + first - begin;
    if (is_runs) {
      for (auto left = in.ReadLe<std::uint16_t>("run count"); left > 0; --left) {
        const std::int64_t start = in.ReadLe<std::uint16_t>("run start");
        const std::int64_t stop = std::min(high, start + in.ReadLe<std::uint16_t>("run size") + 1);
        if (const std::int64_t from = std::max(low, start); from < stop) {
          SetBitRange(words, from + shift, stop + shift);
        }
      }
      return;
    }
    // A body need not be aligned, so it is copied before use.
    const ByteSpan body =
        in.ReadBytes(std::min(cardinality, kMaxArrayValues) * sizeof(std::uint16_t), "body");
    if (low == high) return;
    if (cardinality > kMaxArrayValues) {
      std::array<std::uint64_t, kContainerWords> bitset;
      std::memcpy(bitset.data(), body.data(), body.size());
      OrBits(bitset.data(), low, words, low + shift, high - low);
    } else {
      std::array<std::uint16_t, kMaxArrayValues> array;
      std::memcpy(array.data(), body.data(), body.size());
      const std::span held(array.data(), cardinality);
      const std::span wanted(std::ranges::lower_bound(held, low),
                             std::ranges::lower_bound(held, high));
      for (const std::uint16_t value : wanted) SetBit(words, value + shift);
    }
  });
}

Roaring OwnRoaring(roaring::api::roaring_bitmap_t* bitmap) {
  if (bitmap == nullptr) throw std::bad_alloc();
  return Roaring(bitmap);
}

}  // namespace lakesift
