#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/byte_reader.h"
#include "base/ids.h"

namespace lakesift {

// Words of a dense bitmap of `bits` bits. Bit i is bit i % 64 of word i / 64.
constexpr std::size_t WordsFor(std::int64_t bits) {
  return static_cast<std::size_t>(bits + 63) / 64;
}

// A set of global row ids, as Roaring bitmaps. Const calls are safe from many threads.
class RowSet {
 public:
  RowSet();
  explicit RowSet(RowRange range);
  RowSet(const RowSet& other);
  RowSet(RowSet&& other) noexcept;
  RowSet& operator=(RowSet other) noexcept;
  ~RowSet();

  // Read one portable Roaring bitmap of offsets from `range.begin`, and leave `in` after it.
  // They throw kCorrupt if it is malformed or holds an offset outside the range.
  static RowSet ReadRoaring32(ByteReader& in, RowRange range);
  static RowSet ReadRoaring64(ByteReader& in, RowRange range);
  // The reverse. No row may be below `origin`, nor for 32 bits 2^32 or more above it.
  void AppendRoaring32(std::string& out, RowId origin) const;
  void AppendRoaring64(std::string& out, RowId origin) const;

  void Add(RowRange range);
  // In any order, though ascending is the fastest.
  void Add(std::span<const RowId> ids);
  // Adds range.begin + i for each set bit i < range.size(). The fastest way to add many rows.
  void AddBits(RowRange range, std::span<const std::uint64_t> words);

  RowSet& operator|=(const RowSet& other);
  // Makes no copy if this set is empty.
  RowSet& operator|=(RowSet&& other);
  RowSet& operator&=(const RowSet& other);
  RowSet& operator-=(const RowSet& other);
  friend RowSet operator&(const RowSet& a, const RowSet& b);
  friend RowSet operator|(RowSet a, const RowSet& b) { return std::move(a |= b); }
  friend RowSet operator-(RowSet a, const RowSet& b) { return std::move(a -= b); }
  friend bool operator==(const RowSet& a, const RowSet& b);
  RowSet Within(RowRange range) const { return *this & RowSet(range); }

  bool empty() const;
  std::int64_t size() const;
  std::size_t bytes() const;
  // From the lowest row to just past the highest. Empty for an empty set.
  RowRange Bounds() const;
  bool Contains(RowId id) const;
  bool Intersects(RowRange range) const;
  std::int64_t CountIn(RowRange range) const;

  // Overwrites WordsFor(range.size()) words: bit i tells whether range.begin + i is in the set.
  void CopyBits(RowRange range, std::span<std::uint64_t> words) const;
  // Ascending.
  std::vector<RowId> Ids(RowRange range) const;
  // The maximal runs, ascending.
  std::vector<RowRange> Ranges() const;

 private:
  struct Bucket;  // The rows that share their upper 32 bits.

  RowSet Shifted(std::int64_t offset) const;
  // Turns offsets that were read from `in` into row ids.
  RowSet PlacedIn(RowRange range, const ByteReader& in) &&;

  std::vector<Bucket> buckets_;  // Ascending, none empty.
};

}  // namespace lakesift
