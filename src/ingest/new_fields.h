#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "ingest/declared_types.h"
#include "ingest/input.h"
#include "types/schema.h"
#include "types/source_types.h"

namespace lakesift::ingest {

// The column that numbers the rows of a file of bare vectors.
inline constexpr const char* kIdColumn = "id";

// ARRAY<FLOAT>.
DataType VectorType();

// The columns that rows are imported into.
struct TableColumns {
  std::vector<Field> fields;
  DeclaredTypes declared;
  SourceTypes source_types;
  Dimensions dimensions;  // Those that are known before any row is read.
};

// For a new table: the first input's columns, in types that hold every input's values. Tells the
// context what it chose.
TableColumns NewColumns(std::span<const std::unique_ptr<Input>> inputs,
                        const ImportOptions& options, Context& context);

}  // namespace lakesift::ingest
