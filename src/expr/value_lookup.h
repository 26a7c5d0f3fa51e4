// The ranges of a ValueSet, arranged for testing whole Arrow arrays of one type.
#pragma once

#include <span>

#include "expr/kernels.h"
#include "expr/predicate.h"

namespace lakesift {

// Keeps no reference to `set`.
ValueLookup MakeLookup(const ValueSet& set, const DataType& type);

// For strings and binaries, and at least one range.
ValueLookup MakeStringLookup(std::span<const ValueRange> ranges);

// `array` is a utf8 or binary array.
StringRows StringRowsOf(const arrow::Array& array);

}  // namespace lakesift
