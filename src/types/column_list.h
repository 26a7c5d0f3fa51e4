// The options that name several columns.
#pragma once

#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "types/schema.h"

namespace lakesift {

inline std::vector<std::string> SplitColumnList(std::string_view list) {
  std::vector<std::string> names;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view name = Trim({part.begin(), part.end()});
    if (!name.empty()) names.emplace_back(name);
  }
  return names;
}

// None if the option is not set.
inline std::vector<std::string> ColumnsListedBy(const Schema& schema, const std::string& key) {
  return SplitColumnList(schema.Option(key).value_or(""));
}

}  // namespace lakesift
