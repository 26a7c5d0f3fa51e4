// Finds everything that protects files from expiry: the snapshots, tags and long-lived changelogs
// of every branch, and the consumers that protect snapshots.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/table_folder.h"

namespace lakesift {

// A file that has a snapshot's JSON.
struct Holder {
  enum class Kind : std::uint8_t { kSnapshot, kStray, kTag, kChangelog };

  // Throws kUnsupported for a snapshot that may refer to files in a way that is unknown here.
  static Holder Of(Kind kind, std::string branch, std::string path, SnapshotFile file);

  Kind kind = Kind::kSnapshot;
  std::string branch;
  std::string path;
  SnapshotFile file;
  std::optional<std::string> changelog_manifest_list;
  std::optional<std::int64_t> changelog_manifest_list_size;

  // Ids and paths are used again after a rollback, but names of manifest lists never are.
  std::string Identity() const { return path + "/" + file.meta.delta_manifest_list; }
};

struct Consumer {
  std::string path;
  std::int64_t next_snapshot = 0;
};

struct Holders {
  // The opened branch's snapshot files, the oldest first, and so with any strays at the front.
  std::vector<Holder> snapshots;
  // Its tags and changelogs, and all that other branches have.
  std::vector<Holder> others;
  std::vector<Consumer> consumers;  // The opened branch's.
};

// Throws, naming the file, if any cannot be read or understood. Snapshots are read before tags, and
// tags before new branches, so a holder that is copied and then removed is seen in either place.
Holders ReadHolders(const TableFolder& folder, Context& context);

// The same for only the branch's consumers.
std::vector<Consumer> ReadConsumers(const TableFolder& folder);

}  // namespace lakesift
