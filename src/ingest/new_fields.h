#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "ingest/input.h"
#include "types/schema.h"

namespace lakesift::ingest {

// The column that numbers the rows of a file of bare vectors.
inline constexpr const char* kIdColumn = "id";

// ARRAY<FLOAT>.
DataType VectorType();

// The fields of a new table: the first input's columns, in types that hold every input's values.
std::vector<Field> NewFields(std::span<const std::unique_ptr<Input>> inputs,
                             std::string_view vector_column);

}  // namespace lakesift::ingest
