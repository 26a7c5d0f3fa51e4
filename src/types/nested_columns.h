// Finds and identifies columns that may be fields of ROWs: see NestedColumn.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "types/schema.h"

namespace lakesift {

// The field that a user named: exactly, else (unless `quoted`) ignoring case. Null if there is
// none. Throws kInvalidArgument if it could be two.
const Field* FindField(std::span<const Field> fields, std::string_view name, bool quoted = false);

// As Schema::Resolve, but "a.b" may also be the field b of the ROW a, at any depth. A column or a
// field whose own name holds the dot wins.
Field ResolveColumn(const Schema& schema, std::string_view name);

// A field's id is unique only among its siblings, so a column is identified by the ids of the ROWs
// around it, followed by its own.
std::vector<int> IdPath(const Field& column);
// The reverse, for a column of the schema. Nothing if it has no such column.
std::optional<Field> FindColumn(const Schema& schema, std::span<const int> id_path);

inline bool IsSameColumn(const Field& a, const Field& b) {
  return a.id == b.id && a.parents == b.parents;
}

// The column's position in Schema::partition_keys, if it is one.
std::optional<std::size_t> PartitionKeyOf(const Schema& schema, const Field& column);

}  // namespace lakesift
