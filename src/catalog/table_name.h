#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lakesift {

// One branch of a catalog's table.
struct TableName {
  // Takes "db.items" or "db.items$branch_b". Backticks go around a part that holds a dot. Throws
  // kInvalidArgument, also if `branch` and the text name different branches.
  static TableName Parse(std::string_view text, const std::optional<std::string>& branch);

  // What the catalog calls it inside its database: "items" or "items$branch_b".
  std::string Object() const;
  // As Parse takes it.
  std::string ToString() const;

  std::string database;
  std::string table;
  std::string branch = "main";
};

}  // namespace lakesift
