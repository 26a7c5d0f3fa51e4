// The rules for a table's own vectors: a NULL or non-finite one never matches, and one of another
// length is an error.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>

#include "base/ids.h"
#include "lakesift/error.h"
#include "types/schema.h"

namespace lakesift {

// Null if the vector, which has `dimension` components unless it is NULL, cannot match.
const float* UsableVector(const arrow::ListArray& vectors, std::int64_t index,
                          std::size_t dimension);

Error WrongLength(const Field& field, RowId row, std::int64_t length, std::size_t dimension);

}  // namespace lakesift
