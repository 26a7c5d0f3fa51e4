// Finds the files that paths, folders and globs stand for.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"

namespace lakesift::ingest {

// A Hive-style folder, `name=value`, with its escapes decoded.
struct FolderKey {
  std::string name;
  std::optional<std::string> value;  // Empty for NULL.
  bool discovered = false;           // By listing a folder, and so not in the path as it was given.
};

struct SourceFile {
  std::string path;
  // Of the folders under the one that was named, and of the unbroken run of them that ends there.
  std::vector<FolderKey> keys;
};

// A folder is read to any depth in the order of its names, without empty files and names that start
// with "." or "_". A glob may have *, ?, [...] and **. Throws kNotFound if either gives no file.
std::vector<SourceFile> FindSourceFiles(std::span<const std::string> paths, Context& context);

}  // namespace lakesift::ingest
