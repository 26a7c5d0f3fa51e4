// Makes Arrow arrays of the types that ToArrowType returns.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>

#include "base/ids.h"
#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

struct ArraySlice {
  const arrow::ArrayData* array = nullptr;
  std::int64_t offset = 0;
  std::int64_t length = 0;
};

// Copies the slices end to end into one array, or into several if 32-bit offsets require it.
arrow::ArrayVector Gather(const std::shared_ptr<arrow::DataType>& type,
                          std::span<const ArraySlice> slices);

// The given rows of an array that holds `range`. They ascend, and so fit one array.
std::shared_ptr<arrow::Array> SelectRows(const std::shared_ptr<arrow::Array>& array, RowRange range,
                                         std::span<const RowId> rows);

// The reverse of ValueAt. The values fit `type`, which is scalar.
std::shared_ptr<arrow::Array> ArrayOf(std::span<const Value> values, const DataType& type);
std::shared_ptr<arrow::Array> ArrayOf(std::span<const RowId> rows);
// `type` is scalar unless the value is NULL.
std::shared_ptr<arrow::Array> Repeat(const Value& value, const DataType& type, std::int64_t count);

// The memory that the array's buffers hold.
std::size_t BytesOf(const arrow::ArrayData& array);

}  // namespace lakesift
