// Matches a table's field with the columns of an ORC file, by name.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "format/column_file.h"
#include "format/orc/metadata.h"

namespace lakesift {

// One of the file's columns that must be read for the field.
struct OrcNode {
  std::size_t column = 0;
  OrcKind kind = OrcKind::kStruct;
  std::string name;                   // In its struct.
  DataType type;                      // In the table, if it is scalar.
  int precision = 0;                  // Of a stored decimal.
  int scale = 0;                      // Of a stored decimal.
  std::vector<std::size_t> children;  // Among the nodes.
};

// In preorder, from the file's root struct, which has one child. Empty if the file lacks the
// column. Throws kCorrupt if it has another type.
std::vector<OrcNode> MatchOrcColumns(const OrcMetadata& metadata, const StoredColumn& column,
                                     std::string_view subject);

}  // namespace lakesift
