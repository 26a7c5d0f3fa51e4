// Encodes one page of one leaf. libparquet's column writers work level by level and on one thread.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "format/parquet/schema.h"
#include "format/parquet/slices.h"
#include "types/value.h"

namespace parquet {
class ColumnDescriptor;
}  // namespace parquet

namespace lakesift {

// What is known of a scalar column's values.
struct ValueSummary {
  void Add(const ValueSummary& other);
  // NaN is in no order that all readers share, so it leaves the bounds unknown.
  bool has_bounds() const { return !has_nan && !IsNull(min); }

  Value min;  // A zero is negative here, and positive in `max`.
  Value max;
  std::int64_t null_count = 0;
  bool has_nan = false;
};

// The distinct strings of a row group's column. It points into the batches.
struct StringDictionary {
  // Nothing unless they are few and repeat.
  static std::optional<StringDictionary> Of(std::span<const BatchSlice> rows, int column);

  std::unordered_map<std::string_view, std::uint16_t> indices;
  std::string page;
};

struct LeafEncoder {
  // The body of a version 1 data page, not compressed. Sets `level_count`. Throws kInvalidArgument
  // for a null where the type allows none.
  std::string EncodePage(std::span<const BatchSlice> rows, std::int32_t& level_count) const;
  // For a leaf that is a whole column.
  ValueSummary Summarize(std::span<const BatchSlice> rows) const;
  // As statistics hold it.
  std::string EncodeBound(const Value& value) const;

  const LeafPath* path = nullptr;
  const parquet::ColumnDescriptor* descriptor = nullptr;
  int column = 0;  // In the batches.
  std::optional<StringDictionary> dictionary;
};

}  // namespace lakesift
