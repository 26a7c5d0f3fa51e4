// Tells which of an input's columns hold vectors.
#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <string_view>
#include <vector>

#include "ingest/convert.h"
#include "ingest/input.h"

namespace lakesift::ingest {

// The positions in `columns` of those to store as vectors. `named` is one name or several with
// commas, and may be empty. When the types leave a choice, the first rows of `first` decide. Lists
// of large integers are chosen unnamed only with kRound, and only if nothing else could be.
std::vector<std::size_t> FindVectorColumns(const arrow::FieldVector& columns, const Input& first,
                                           std::string_view named, LargeIntegers large);

}  // namespace lakesift::ingest
