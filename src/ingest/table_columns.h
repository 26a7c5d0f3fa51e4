// Decides the columns that rows are imported into.
#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string_view>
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

// Fields that an existing table is yet to get are numbered from here, so their ids are negative.
inline constexpr int kFirstUnassignedId = std::numeric_limits<int>::min();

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

// For a new table: the columns of all inputs, in types that hold every input's values. Tells the
// context what it chose.
TableColumns NewColumns(std::span<const Input> inputs, const ImportOptions& options,
                        Context& context);

// For an append to `options.table`. Throws kInvalidArgument where values would silently be stored
// under another type than the user expects.
TableColumns ExistingColumns(std::span<const Input> inputs, const ImportOptions& options,
                             Context& context);

// The same, with the columns and fields that only the inputs have, and with wider types where the
// inputs have them.
TableColumns MergedColumns(std::span<const Input> inputs, const ImportOptions& options,
                           Context& context);

// One column of a type as SQL spells it, perhaps with NOT NULL. Throws kInvalidArgument.
TableColumns ColumnOfType(std::string_view name, std::string_view type);
// The same for an Arrow type. With `name_tells_vectors`, any lists of numbers are vectors under a
// name such as `embedding`, as in a new table.
TableColumns ColumnOfType(std::string_view name, const std::shared_ptr<arrow::DataType>& type,
                          bool name_tells_vectors);

// The field that each of the input's columns fills. Throws BadValue.
Targets MatchColumns(const Input& input, std::span<const Field> fields,
                     std::string_view vector_column);

inline BadValue MissingKey(const Field& field) {
  return BadValue("the key column \"{}\" is missing", field.name);
}

}  // namespace lakesift::ingest
