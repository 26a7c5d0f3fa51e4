// The values of a Parquet leaf column, from their encodings to Arrow's layout.
#pragma once

#include <parquet/type_fwd.h>
#include <parquet/types.h>

#include <cstdint>
#include <string_view>

#include "base/byte_reader.h"
#include "format/array_buffer.h"
#include "types/schema.h"

namespace lakesift {

// How a file stores a leaf's values.
struct StoredType {
  explicit StoredType(const parquet::ColumnDescriptor& column);

  parquet::Type::type physical;
  std::size_t width = 0;  // Of a decoded value; 0 for byte arrays, and 1 for booleans.
  bool is_unsigned = false;
  bool is_half_float = false;
  int scale = -1;  // The decimal digits after the point, or after the second; -1 if not stated.
};

// Values without nulls between them.
struct LeafValues {
  explicit LeafValues(std::size_t value_width) : width(value_width) {
    if (width == 0) offsets.Append(0);
  }

  std::size_t size() const { return width == 0 ? offsets.size() - 1 : data.size() / width; }
  std::size_t bytes() const { return data.bytes() + offsets.bytes(); }
  ByteSpan operator[](std::size_t i) const {
    if (width != 0) return {data.data() + i * width, width};
    return {data.data() + offsets[i], data.data() + offsets[i + 1]};
  }

  std::size_t width;
  ArrayBuffer<std::uint8_t> data;
  ArrayBuffer<std::int32_t> offsets;  // Only if `width` is 0.
};

// The values of one page, and which of them are wanted.
struct EncodedValues {
  ByteSpan bytes;
  int encoding = 0;
  std::int32_t count = 0;
  std::int32_t skip = 0;
  std::int32_t take = 0;
};

bool UsesDictionary(int encoding);

// Appends the wanted values to `out`. `dictionary` is needed if the encoding uses one.
void DecodeValues(const EncodedValues& page, const StoredType& stored, const LeafValues* dictionary,
                  std::string_view path, LeafValues& out);

// Whether ConvertValues takes this pair.
bool CanHold(const StoredType& stored, const DataType& type);
// Returns the values as ToArrowType(type) lays them out, but with a byte for each boolean. Throws
// if one is not a value of that type. Errors start with `subject`.
LeafValues ConvertValues(LeafValues values, const StoredType& stored, const DataType& type,
                         std::string_view subject);

}  // namespace lakesift
