// The types that a user sets for columns, in place of those that the data suggests.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "types/schema.h"

namespace lakesift::ingest {

struct DeclaredType {
  DataType type;
  bool is_uuid = false;  // Then `type` is STRING or ARRAY<STRING>.
};

// By the column's exact name.
using DeclaredTypes = std::map<std::string, DeclaredType>;

inline const DeclaredType* FindDeclared(const DeclaredTypes& declared, const std::string& column) {
  const auto found = declared.find(column);
  return found == declared.end() ? nullptr : &found->second;
}

// Reads a type as Paimon's SQL spells it, or UUID. Throws BadValue.
DeclaredType ParseDeclaredType(std::string_view text);

// The same for each column. Only the names of `columns` are used. Throws
// kInvalidArgument for an unknown column or type.
DeclaredTypes ParseDeclaredTypes(const std::map<std::string, std::string>& types,
                                 std::span<const Field> columns);

}  // namespace lakesift::ingest
