// Converts valid Arrow arrays to the ToArrowType of a column, sharing the buffers that fit. All
// throw BadValue with the position of a value that would not be kept.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

#include "types/schema.h"

namespace lakesift::ingest {

using ArrayPtr = std::shared_ptr<arrow::Array>;

ArrayPtr ConvertValues(const ArrayPtr& array, const DataType& type);
// The same for a scalar type, and an array that is not dictionary-encoded.
ArrayPtr ConvertScalars(const ArrayPtr& array, const DataType& type);
// Prints scalars for a STRING column, and parses strings for one of another scalar type. Leaves
// other arrays as they are.
ArrayPtr CastText(const ArrayPtr& array, const DataType& type);
// For a column whose type the user set, which also converts between text and other scalars.
ArrayPtr ConvertAsDeclared(const ArrayPtr& encoded, const DataType& type);
// For a STRING or ARRAY<STRING> column of UUIDs, which holds only their canonical text.
ArrayPtr ConvertUuids(const ArrayPtr& encoded, const DataType& type);

// What becomes of a component that is a whole number too large for FLOAT to tell from the next.
enum class LargeIntegers : std::uint8_t { kRefuse, kRound };

// For a vector column, whose vectors must be finite and of one length. A `dimension` of 0 is set by
// the first vector. A vector may also be text, a list of strings, or a matrix of one row.
ArrayPtr ConvertVectors(const ArrayPtr& encoded, const DataType& type, std::int64_t& dimension,
                        LargeIntegers large);

// The position of the first NULL, of which there must be one.
std::int64_t FirstNull(const arrow::Array& array);

// Throws BadValue, at `row`, unless a vector may have that length.
void CheckDimension(std::int64_t length, std::int64_t row = 0);

// The type of the values, under any dictionary or extension but UUID and bool8.
std::shared_ptr<arrow::DataType> StoredType(std::shared_ptr<arrow::DataType> type);
// The null type, or that of dicts that are all empty.
bool HoldsNothing(const arrow::DataType& type);
// Any of Arrow's five kinds of list.
bool IsListType(const arrow::DataType& type);
// Any of its three kinds of string.
bool IsStringType(const arrow::DataType& type);
// Any string or binary.
bool IsBytesType(const arrow::DataType& type);
// Whether the lists that are not null all have one length above zero.
bool HasOneLength(const ArrayPtr& encoded);
// Whether lists of whole numbers have one so large that FLOAT could not tell it from the next.
bool HasLargeInteger(const ArrayPtr& encoded);

}  // namespace lakesift::ingest
