// The two ways to number a row. They do not convert to one another implicitly.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

namespace lakesift {

// Paimon's _ROW_ID: table-wide, never negative, and meaningful within one snapshot.
struct RowId {
  std::int64_t value = 0;

  friend auto operator<=>(RowId, RowId) = default;
  friend RowId operator+(RowId id, std::int64_t rows) { return {id.value + rows}; }
  friend std::int64_t operator-(RowId a, RowId b) { return a.value - b.value; }
};

// A row's offset from the start of an index shard's range.
enum class LocalId : std::uint32_t {};

// Row ids stay below this, so that sums of ids and counts cannot overflow.
inline constexpr std::int64_t kRowIdLimit = std::int64_t{1} << 62;

// Half-open, unlike the ranges in Paimon's files.
struct RowRange {
  RowId begin;
  RowId end;

  std::int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool Contains(RowId id) const { return begin <= id && id < end; }
  RowRange Intersect(RowRange other) const {
    const RowId first = std::max(begin, other.begin);
    return {first, std::max(first, std::min(end, other.end))};
  }

  RowId At(LocalId id) const { return begin + static_cast<std::int64_t>(id); }
  LocalId LocalIdOf(RowId id) const { return static_cast<LocalId>(id - begin); }

  friend auto operator<=>(RowRange, RowRange) = default;
};

}  // namespace lakesift
