// Limits on the names and types that a column may be given.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace lakesift {

// Of lists, maps and rows. It is below what the readers of schemas and of Parquet files accept.
inline constexpr int kMaxTypeNesting = 60;

// One of Paimon's system columns.
inline bool IsSystemName(std::string_view name) {
  constexpr std::array<std::string_view, 5> kNames = {"_ROW_ID", "_SEQUENCE_NUMBER", "_VALUE_KIND",
                                                      "_LEVEL", "rowkind"};
  return name.starts_with("_KEY_") || std::ranges::count(kNames, name) > 0;
}

// The same, or a column that a search adds to its result.
inline bool IsReservedName(std::string_view name) {
  return IsSystemName(name) || name == "_score" || name == "_distance" || name == "_query";
}

}  // namespace lakesift
