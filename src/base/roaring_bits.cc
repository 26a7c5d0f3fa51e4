#include "base/roaring_bits.h"

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "base/bits.h"
#include "base/byte_writer.h"
#include "base/scratch.h"

namespace lakesift {
namespace {

using roaring::Roaring;
namespace api = roaring::api;

// These are fixed by the format: https://github.com/RoaringBitmap/RoaringFormatSpec
// A container holds the values that share their upper 16 bits, which are its key.
constexpr std::int64_t kContainerValues = 1 << 16;
constexpr std::size_t kContainerWords = kContainerValues / 64;
constexpr std::uint32_t kCookieWithoutRuns = 12346;

}  // namespace

// CRoaring has no call that imports a dense bitmap. So this goes through its portable
// serialisation, in which a dense container is a plain copy of its words.
Roaring RoaringFromBits(const std::uint64_t* words, std::size_t first_bit, std::int64_t begin,
                        std::int64_t end) {
  // The header takes a word, and one more for each container. It is put just before the bodies.
  const std::size_t max_count = (end - 1) / kContainerValues - begin / kContainerValues + 1;
  thread_local Scratch<std::uint64_t> scratch;
  std::uint64_t* const bodies =
      scratch.Get(1 + max_count + max_count * kContainerWords) + 1 + max_count;
  std::vector<std::uint16_t> keys;
  for (std::int64_t first = begin & -kContainerValues; first < end; first += kContainerValues) {
    const std::span body(bodies + keys.size() * kContainerWords, kContainerWords);
    const std::int64_t from = std::max(begin, first);
    const std::size_t from_bit = first_bit + (from - begin);
    const std::int64_t count = std::min(end, first + kContainerValues) - from;
    if (count == kContainerValues && from_bit % 64 == 0) {
      std::copy_n(words + from_bit / 64, kContainerWords, body.data());
    } else {
      std::ranges::fill(body, 0);
      OrBits(words, from_bit, body.data(), from - first, count);
    }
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
  Roaring values = OwnRoaring(api::roaring_bitmap_portable_deserialize_safe(
      start, header_bytes + keys.size() * kBodyBytes));
  api::roaring_bitmap_repair_after_lazy(&values.roaring);
  return values;
}

void OrRoaringIntoBits(const Roaring& values, std::int64_t begin, std::int64_t end,
                       std::uint64_t* words, std::size_t first_bit) {
  const std::unique_ptr<api::bitset_t, decltype(&api::bitset_free)> bits(api::bitset_create(),
                                                                         api::bitset_free);
  if (bits == nullptr) throw std::bad_alloc();
  const api::roaring_array_t& all = values.roaring.high_low_container;
  auto i = std::lower_bound(all.keys, all.keys + all.size, begin / kContainerValues) - all.keys;
  for (; i < all.size && all.keys[i] * kContainerValues < end; ++i) {
    // CRoaring exports only a whole set, from value 0. So it is given a view that borrows one
    // container under key 0. Copying that out by its own calls would cost more than the export.
    std::uint16_t key = 0;
    const api::roaring_bitmap_t view{{.size = 1,
                                      .containers = &all.containers[i],
                                      .keys = &key,
                                      .typecodes = &all.typecodes[i]}};
    api::bitset_clear(bits.get());
    if (!api::roaring_bitmap_to_bitset(&view, bits.get())) throw std::bad_alloc();
    const std::int64_t first = all.keys[i] * kContainerValues;
    const std::int64_t from = std::max(begin, first);
    const std::int64_t to =
        std::min<std::int64_t>(end, first + api::bitset_size_in_bits(bits.get()));
    if (from < to) OrBits(bits->array, from - first, words, first_bit + (from - begin), to - from);
  }
}

Roaring OwnRoaring(api::roaring_bitmap_t* bitmap) {
  if (bitmap == nullptr) throw std::bad_alloc();
  return Roaring(bitmap);
}

}  // namespace lakesift
