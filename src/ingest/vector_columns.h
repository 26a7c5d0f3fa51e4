// Tells which of an input's columns hold vectors.
#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <string_view>
#include <vector>

#include "ingest/convert.h"
#include "ingest/input.h"

namespace lakesift::ingest {

// In an input's columns.
using Positions = std::vector<std::size_t>;

// Whether any column could hold vectors, going by its name, its type or its first rows.
bool MayHaveVectorColumn(const Input& input);

// `names` is one name or several with commas, and may be empty.
Positions FindNamedColumns(const Input& input, std::string_view names);

// The columns to store as vectors, starting with `named`. `columns` are those of `sample`, perhaps
// in wider types. With nothing named, the columns' names decide and then the first rows; if that
// leaves a choice, this throws kInvalidArgument. Lists of large integers are chosen only with
// kRound, and only if nothing else could be.
Positions FindVectorColumns(const arrow::FieldVector& columns, const Input& sample, Positions named,
                            LargeIntegers large);

// Whether a column that is added to an existing table holds vectors: it is named like them, or has
// lists of float32 or float16 of one length.
bool IsFurtherVectorColumn(const Input& sample, std::size_t position);

}  // namespace lakesift::ingest
