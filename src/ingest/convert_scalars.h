#pragma once

#include "ingest/convert.h"

namespace lakesift::ingest {

// ConvertValues for a scalar type, and an array that is not dictionary-encoded.
ArrayPtr ConvertScalars(const ArrayPtr& array, const DataType& type);

// Prints scalars for a STRING column, and parses strings for one of another scalar type. Leaves
// other arrays as they are.
ArrayPtr CastText(const ArrayPtr& array, const DataType& type);

// Any of Arrow's three kinds of string.
bool IsStringType(const arrow::DataType& type);

}  // namespace lakesift::ingest
