// Arrow's and Parquet's types that say what their bytes or integers mean.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>

#include "types/schema.h"

namespace parquet {
class SchemaDescriptor;
}  // namespace parquet

namespace lakesift::ingest {

bool IsUuidType(const arrow::DataType& type);
bool IsBool8Type(const arrow::DataType& type);

// A column's extension type, if its storage does not show what its values mean. Else empty.
std::string OpaqueTypeName(const arrow::Field& column);

// Takes an array of UUIDs or of 8-bit booleans. Gives text for a STRING column and booleans for a
// BOOLEAN one, and otherwise its storage.
std::shared_ptr<arrow::Array> DecodeLogical(const arrow::Array& array, const DataType& type);

// The canonical text of UUIDs that are given as text or as 16 bytes. Throws BadValue.
std::shared_ptr<arrow::Array> UuidTexts(const std::shared_ptr<arrow::Array>& array);

// Arrow reads ENUM and INTERVAL as plain bytes. This makes ENUM a string, and INTERVAL opaque.
arrow::FieldVector WithParquetTypes(const arrow::FieldVector& columns,
                                    const parquet::SchemaDescriptor& schema);

}  // namespace lakesift::ingest
