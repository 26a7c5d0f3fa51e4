// Posting lists: the rows of each of a run of keys, decoded for the cache, and their union as a
// RowSet.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/byte_reader.h"
#include "base/row_set.h"
#include "scalar_index/key_list.h"

namespace lakesift {

// Unites rows of one range. It sorts the ids while they are few, and else sets bits in a dense
// bitmap.
class RowCollector {
 public:
  explicit RowCollector(RowRange range) : range_(range) {}

  void Add(std::span<const LocalId> ids);
  void Add(const RowSet& rows);
  // A dense bitmap of the whole range.
  void AddBits(std::span<const std::uint64_t> words);
  RowSet Finish() &&;

 private:
  RowRange range_;
  RowSet rows_;
  std::vector<RowId> few_;
  std::vector<std::uint64_t> words_;
};

// Whether a key with `count` rows of the range is frequent enough to keep them as a RowSet.
bool IsLargeKey(std::uint64_t count, RowRange range);

// A frequent key keeps a RowSet. The ids of the others lie end to end, so
// that a span of keys is one pass over an array.
class Postings {
 public:
  explicit Postings(RowRange range) : range_(range) {}

  // Each of these adds the next key's rows. They throw kCorrupt if there are none, or if one is
  // outside the range.
  void ReadVarints(ByteReader& in, std::uint64_t count, bool deltas);
  void ReadRoaring64(ByteReader& in);
  void ShrinkToFit();

  std::size_t bytes() const;
  bool IsSubsetOf(const RowSet& rows) const;
  void Collect(KeySpan keys, RowCollector& collector) const;
  // Replaces `rows` with those of one key.
  void List(std::uint32_t key, std::vector<RowId>& rows) const;

 private:
  struct LargeKey {
    std::uint32_t key;
    RowSet rows;
  };

  void AddLargeKey(RowSet rows);

  RowRange range_;
  std::vector<std::uint32_t> starts_{0};
  std::vector<LocalId> ids_;
  std::vector<LargeKey> large_keys_;
};

}  // namespace lakesift
