// The rows to write to a Parquet file, as slices of record batches.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <span>
#include <vector>

namespace lakesift {

// The batch's types are ones that ToArrowType returns.
struct BatchSlice {
  const arrow::RecordBatch* batch = nullptr;
  std::int64_t offset = 0;
  std::int64_t length = 0;
};

using BatchSlices = std::vector<BatchSlice>;

// About what the slice's values of these columns take in memory, and at least 2 for each.
std::int64_t BytesOf(const BatchSlice& slice, std::span<const int> columns);

// Cuts rows into parts that take at most `max_bytes`, or else hold one row.
std::vector<BatchSlices> CutRows(std::span<const BatchSlice> rows, std::span<const int> columns,
                                 std::int64_t max_bytes);

std::int64_t CountRows(std::span<const BatchSlice> rows);

}  // namespace lakesift
