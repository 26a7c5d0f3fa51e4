#include "search/stored_vectors.h"

#include <arrow/array.h>

#include "base/errors.h"
#include "vector/distance.h"

namespace lakesift {

const float* UsableVector(const arrow::ListArray& vectors, std::int64_t index,
                          std::size_t dimension) {
  if (vectors.IsNull(index)) return nullptr;
  const auto& components = static_cast<const arrow::FloatArray&>(*vectors.values());
  const std::int64_t first = vectors.value_offset(index);
  if (components.null_count() > 0) {
    for (std::int64_t i = first; i < vectors.value_offset(index + 1); ++i) {
      if (components.IsNull(i)) return nullptr;
    }
  }
  const float* vector = components.raw_values() + first;
  return AllFinite({vector, dimension}) ? vector : nullptr;
}

Error WrongLength(const Field& field, RowId row, std::int64_t length, std::size_t dimension) {
  return InvalidArgument(
      "column \"{}\" holds a vector of {} dimensions in the row with _ROW_ID {}, where {} are "
      "expected",
      field.name, length, row.value, dimension);
}

}  // namespace lakesift
