#pragma once

#include "ingest/convert.h"

namespace lakesift::ingest {

// ConvertValues for a scalar type, and an array that is not dictionary-encoded.
ArrayPtr ConvertScalars(const ArrayPtr& array, const DataType& type);

// Any of Arrow's three kinds of string.
bool IsStringType(const arrow::DataType& type);

}  // namespace lakesift::ingest
