// Maps a column's type to the leaves of a Parquet schema, and assembles their levels and values
// into an Arrow array.
#pragma once

#include <arrow/type_fwd.h>
#include <parquet/type_fwd.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "format/parquet/leaf.h"
#include "types/schema.h"

namespace lakesift {

// A value at some depth of a column.
struct ShapeNode {
  DataType type;
  std::shared_ptr<arrow::DataType> arrow_type;
  int repetition = 0;   // The lists around it.
  int slot_level = 0;   // From this definition level on, it has a place in its array...
  int valid_level = 0;  // ...and from this one on, it is not null.
  std::size_t first_leaf = 0;
  std::vector<ShapeNode> children;
  bool is_absent = false;  // The file lacks it, so it is all NULL and has no leaves.
};

// The Paimon type decides what a column becomes; a stored Arrow schema plays no part.
struct ColumnShape {
  ColumnShape() = default;
  // Finds `field`, and the fields of its rows, by name. One that the file lacks is NULL, unless the
  // file has a field in its place that is none of its `siblings`, as when a name is damaged. Then,
  // and for a field of another type, throws kCorrupt, starting with `subject`. `parents` are as in
  // a StoredColumn.
  ColumnShape(const parquet::SchemaDescriptor& schema, const Field& field,
              std::span<const Field> siblings, std::span<const Field* const> parents,
              std::string_view subject);

  // `leaves` are the same rows of each of `columns`, and are consumed.
  std::shared_ptr<arrow::Array> Assemble(std::span<LeafRows> leaves,
                                         std::string_view subject) const;

  ShapeNode root;
  std::vector<int> columns;  // The leaves' numbers in the file.
  std::vector<StoredType> stored_types;
};

}  // namespace lakesift
