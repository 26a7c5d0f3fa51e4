// Finds the files that paths, folders and globs stand for, and the columns that their folders give.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "ingest/input.h"

namespace lakesift::ingest {

// A Hive-style folder, `name=value`, with its escapes decoded.
struct FolderKey {
  enum class Origin : std::uint8_t {
    kListed,    // Under the folder that was named.
    kNamed,     // In the unbroken run of such folders that ends the path as it was given.
    kFurtherUp  // Elsewhere in that path.
  };

  std::string name;
  std::optional<std::string> value;  // Empty for NULL.
  Origin origin = Origin::kListed;
};

struct SourceFile {
  std::string path;
  std::vector<FolderKey> keys;  // The outermost first.
};

// A folder is read to any depth in the order of its names, without empty files and names that start
// with "." or "_". A glob may have *, ?, [...] and **. Throws kNotFound if either gives no file.
std::vector<SourceFile> FindSourceFiles(std::span<const std::string> paths, Context& context);

// Gives each input, which was opened from the file at its position, a column for every key that it
// lacks. A key is BIGINT, DATE or TIMESTAMP if all of its values are, and otherwise STRING. `table`
// is null for a new table.
void AddFolderKeys(std::span<const SourceFile> files, const Schema* table, std::span<Input> inputs,
                   Context& context);

}  // namespace lakesift::ingest
