// What expired snapshots told of a branch's index files, which expiry keeps in the branch's folder
// so that fresh indexes stay provably fresh. Losing it only sets indexes aside.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "table/table_folder.h"

namespace lakesift {

inline constexpr std::string_view kIndexOriginsFolder = "lakesift/index-origins";

struct IndexOrigin {
  // The snapshot that added the index file, and that snapshot's schema.
  std::optional<std::int64_t> snapshot_id;
  std::optional<std::int64_t> schema_id;
  // The schema of the snapshot that its `_SOURCE_META` names.
  std::optional<std::int64_t> source_schema_id;

  friend bool operator==(const IndexOrigin&, const IndexOrigin&) = default;
};

// By the index file's name, which unlike a snapshot's id is not used again after a rollback.
using IndexOrigins = std::map<std::string, IndexOrigin>;

struct IndexOriginsFile {
  std::string path;
  IndexOrigins origins;
};

// Leaves out files that are damaged, or of a later version.
std::vector<IndexOriginsFile> ReadIndexOrigins(const TableFolder& folder);
// Where files disagree, the earlier id holds, since it proves less.
IndexOrigins MergeOrigins(std::span<const IndexOriginsFile> files);
// Adds a file under a new name, so that concurrent calls lose nothing.
void WriteIndexOrigins(const TableFolder& folder, const IndexOrigins& origins);

}  // namespace lakesift
