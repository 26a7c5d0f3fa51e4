// The ranges of a ValueSet, arranged for testing whole Arrow arrays of one type.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "expr/kernels.h"
#include "expr/predicate.h"

namespace arrow {
class Array;
}

namespace lakesift {

// Immutable, and safe to share between threads.
class ValueLookup {
 public:
  // Keeps no reference to `set`.
  static std::unique_ptr<const ValueLookup> Make(const ValueSet& set, const DataType& type);

  virtual ~ValueLookup() = default;

  // `array` is not empty. Overwrites `words`, which have one bit for each row. The bits of NULL
  // rows and those past the last row may hold anything.
  virtual void Mark(const arrow::Array& array, std::span<std::uint64_t> words) const = 0;
};

// For strings and binaries, and at least one range.
std::unique_ptr<const ValueLookup> MakeStringLookup(std::span<const ValueRange> ranges);

// `array` is a utf8 or binary array.
StringRows StringRowsOf(const arrow::Array& array);

}  // namespace lakesift
