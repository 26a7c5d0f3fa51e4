// Applies a column's test to a value, to statistics or to an Arrow array. The three always agree.
#pragma once

#include <cstdint>
#include <span>

#include "expr/predicate.h"

namespace lakesift {

// For a scalar column, or NULL of any column.
bool Passes(const ColumnTest& test, const Value& value);

enum class Verdict : std::uint8_t { kNonePass, kAllPass, kCannotTell };

// Whether the statistics of some rows prove that all of them pass, or that none does.
Verdict PruneByStats(const ColumnTest& test, const ColumnStats& stats);

// Overwrites WordsFor(array.length()) words: bit i tells whether row i passes, and the bits past
// the last row are zero. `array` has the column's ToArrowType, and may be a slice.
void Evaluate(const ColumnTest& test, const arrow::Array& array, std::span<std::uint64_t> words);

// The same for a few rows: clears the set bits whose rows fail, and looks at no other row.
void EvaluateSelected(const ColumnTest& test, const arrow::Array& array,
                      std::span<std::uint64_t> words);

}  // namespace lakesift
