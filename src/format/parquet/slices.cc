#include "format/parquet/slices.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <ranges>

namespace lakesift {
namespace {

std::int64_t ValueBytes(const arrow::ArrayData& array, std::int64_t offset, std::int64_t length) {
  if (length == 0) return 0;
  switch (array.type->id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
    case arrow::Type::LIST:
    case arrow::Type::MAP: {
      const std::int32_t* offsets = array.GetValues<std::int32_t>(1) + offset;
      const std::int64_t size = offsets[length] - offsets[0];
      return 4 * length +
             (array.child_data.empty() ? size : ValueBytes(*array.child_data[0], offsets[0], size));
    }
    case arrow::Type::LARGE_BINARY: {
      const std::int64_t* offsets = array.GetValues<std::int64_t>(1) + offset;
      return 8 * length + offsets[length] - offsets[0];
    }
    case arrow::Type::STRUCT: {
      std::int64_t bytes = 0;
      for (const auto& child : array.child_data) {
        bytes += ValueBytes(*child, array.offset + offset, length);
      }
      return bytes;
    }
    default:
      return length * std::max(2, array.type->byte_width());
  }
}

}  // namespace

std::int64_t BytesOf(const BatchSlice& slice, std::span<const int> columns) {
  std::int64_t bytes = 0;
  for (const int column : columns) {
    bytes += ValueBytes(*slice.batch->column_data()[column], slice.offset, slice.length);
  }
  return bytes;
}

std::vector<BatchSlices> CutRows(std::span<const BatchSlice> rows, std::span<const int> columns,
                                 std::int64_t max_bytes) {
  std::vector<BatchSlices> parts(1);
  std::int64_t room = max_bytes;
  for (BatchSlice slice : rows) {
    const auto bytes_of_first = [&](std::int64_t length) {
      return BytesOf({slice.batch, slice.offset, length}, columns);
    };
    std::int64_t bytes = bytes_of_first(slice.length);
    while (bytes > room) {
      const auto lengths = std::views::iota(std::int64_t{1}, slice.length + 1);
      const std::int64_t fitting = *std::ranges::upper_bound(lengths, room, {}, bytes_of_first) - 1;
      const std::int64_t length = std::max<std::int64_t>(fitting, parts.back().empty() ? 1 : 0);
      if (length > 0) parts.back().push_back({slice.batch, slice.offset, length});
      slice.offset += length;
      slice.length -= length;
      bytes = bytes_of_first(slice.length);
      parts.emplace_back();
      room = max_bytes;
    }
    if (slice.length > 0) parts.back().push_back(slice);
    room -= bytes;
  }
  if (parts.back().empty()) parts.pop_back();
  return parts;
}

std::int64_t CountRows(std::span<const BatchSlice> rows) {
  std::int64_t count = 0;
  for (const BatchSlice& slice : rows) count += slice.length;
  return count;
}

}  // namespace lakesift
