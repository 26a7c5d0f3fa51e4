// Decides the columns that rows are imported into.
#pragma once

#include <span>
#include <vector>

#include "base/context.h"
#include "ingest/bad_value.h"
#include "ingest/declared_types.h"
#include "ingest/input.h"
#include "types/schema.h"
#include "types/source_types.h"

namespace lakesift::ingest {

// The column that numbers the rows of a file of bare vectors.
inline constexpr const char* kIdColumn = "id";

inline DataType ArrayOf(DataType item) {
  return {.kind = TypeKind::kArray, .children = {{.type = std::move(item)}}};
}
inline DataType VectorType() { return ArrayOf({.kind = TypeKind::kFloat}); }

struct TableColumns {
  std::vector<Field> fields;
  DeclaredTypes declared;
  SourceTypes source_types;
  Dimensions dimensions;  // Those that are known before any row is read.
};

// For a new table: the first input's columns, in types that hold every input's values. Tells the
// context what it chose.
TableColumns NewColumns(std::span<const Input> inputs, const ImportOptions& options,
                        Context& context);

// For an append to `options.table`. Throws kInvalidArgument where values would silently be stored
// under another type than the user expects.
TableColumns ExistingColumns(std::span<const Input> inputs, const ImportOptions& options,
                             Context& context);

// The field that each of the input's columns fills. Throws BadValue.
Targets MatchColumns(const Input& input, std::span<const Field> fields,
                     std::string_view vector_column);

inline BadValue MissingKey(const Field& field) {
  return BadValue("the key column \"{}\" is missing", field.name);
}

}  // namespace lakesift::ingest
