// Chooses the files that expiry removes from a listing of the table's folder, and removes them. No
// path is ever built from a name that a file of the table gives.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "io/file_system.h"
#include "maintenance/file_usage.h"
#include "types/schema.h"

namespace lakesift {

struct SkippedFile {
  std::string path;  // Relative to the table, unless it is external.
  std::string reason;
};

// Points into the listing. Removing the three kinds in this order lets a later run find the rest.
struct Garbage {
  std::vector<const TreeEntry*> contents;  // Data, index and statistics files, and orphans.
  std::vector<std::string> folders;        // Of partitions that are then empty, the deepest first.
  std::vector<const TreeEntry*> manifests;
  std::vector<const TreeEntry*> lists;
  std::int64_t orphans = 0;
  std::vector<SkippedFile> skipped;
};

// The unprotected files that lie where they belong, and that are either retired, or have one of
// Paimon's names and are a day old.
Garbage FindGarbage(std::span<const TreeEntry> tree, const FileUsage& usage, const Schema& schema,
                    std::int64_t now_millis);

void RemoveGarbage(const Location& table, const Garbage& garbage, Context& context);

}  // namespace lakesift
