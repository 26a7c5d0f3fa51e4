// The Parquet schema that Java Paimon gives to fields.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "types/schema.h"

namespace parquet::schema {
class GroupNode;
}  // namespace parquet::schema

namespace lakesift {

// One level of an Arrow array on the way to a leaf. A map is a list of rows.
struct PathStep {
  enum class Kind : std::uint8_t { kLeaf, kRow, kList };

  Kind kind = Kind::kLeaf;
  bool nullable = true;
  int child = 0;
};

struct LeafPath {
  std::size_t field = 0;  // Among the file's.
  std::vector<PathStep> steps;
  DataType type;
};

struct ParquetSchema {
  explicit ParquetSchema(std::span<const Field> fields);

  std::shared_ptr<parquet::schema::GroupNode> root;
  std::vector<LeafPath> leaves;  // In the order of the file's columns.
};

}  // namespace lakesift
