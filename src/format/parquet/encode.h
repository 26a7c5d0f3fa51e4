// Encodes one page of one leaf.
//
// libparquet's column writers are not used because they write a column on one thread, and take a
// pair of levels for each element of a vector. Here pages are encoded in parallel and levels stay
// in runs. On 2 cores, with zstd and the same page size, checksums and statistics, that measured
// over twice as fast for vectors, 1.5 times for strings and 1.2 times for numbers.
#pragma once

#include <parquet/type_fwd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "format/parquet/schema.h"
#include "format/parquet/slices.h"
#include "types/value.h"

namespace lakesift {

// The statistics of a scalar column.
struct ValueSummary {
  void Add(const ValueSummary& other);
  // Readers disagree on how NaN sorts, so a column with one gets no bounds.
  bool has_bounds() const { return !has_nan && !IsNull(min); }

  Value min;  // A zero is negative here, and positive in `max`.
  Value max;
  std::int64_t null_count = 0;
  bool has_nan = false;
};

// The distinct strings of a row group's column. It points into the batches.
struct StringDictionary {
  // Nothing if there are too many distinct strings for dictionary encoding to pay.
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
  // A minimum or maximum, as Parquet's statistics store it.
  std::string EncodeBound(const Value& value) const;

  const LeafPath* path = nullptr;
  const parquet::ColumnDescriptor* descriptor = nullptr;
  int column = 0;  // In the batches.
  std::optional<StringDictionary> dictionary;
};

}  // namespace lakesift
