// Many small shards as one index in memory, so that a test takes one lookup for them all.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "scalar_index/key_list.h"
#include "scalar_index/scalar_shard.h"

namespace lakesift {

// Ascending keys and their rows, as offsets from a first row.
struct KeyedRows {
  explicit KeyedRows(KeyCodec codec) : keys(codec) {}

  std::span<const LocalId> IdsOf(std::uint32_t key) const {
    return {ids.data() + starts[key], ids.data() + starts[key + 1]};
  }
  // No lower than the last key. One without rows is left out.
  void Append(std::string_view key, std::span<const LocalId> rows);
  std::size_t bytes() const;

  KeyList keys;
  std::vector<std::uint32_t> starts{0};  // Each key's first place in `ids`, and then their count.
  std::vector<LocalId> ids;
};

// Immutable and safe to share between threads.
class MergedShards {
 public:
  // A whole shard, decoded.
  struct Contents {
    std::vector<KeyedRows> pieces;
    RowSet null_rows;
  };
  // Offsets count from `origin`. Nothing if the shard is damaged, unreadable or too large to be
  // worth merging; its own lookups then report what is wrong.
  static std::optional<Contents> Read(const ScalarShard& shard, RowId origin, Context& context);

  // All of one kind and column, and inside `range`, whose start is their origin.
  MergedShards(std::vector<Contents> shards, RowRange range, const KeyCodec& codec);

  // Its rows before `end`, to be merged with more shards.
  Contents ContentsBefore(RowId end) const;
  // The rows that pass a test that the shards can answer.
  RowSet Lookup(const ColumnTest& test) const;
  std::size_t bytes() const;

 private:
  RowRange range_;
  KeyedRows entries_;
  RowSet null_rows_;
  // The rows of each equal share of `entries_.ids`, as a dense bitmap. A wide range of keys unites
  // a few of these instead of setting a bit for each row.
  std::vector<std::vector<std::uint64_t>> bands_;
  std::size_t ids_per_band_ = 1;
  // The rows of frequent keys again, so that an equality test copies them instead of setting bits.
  std::map<std::uint32_t, RowSet> large_keys_;
};

}  // namespace lakesift
