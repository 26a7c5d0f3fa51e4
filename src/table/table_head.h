// Finds a table's newest snapshot and schema, in as few round trips as can be, and tells later
// whether they are still the newest.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/cache.h"
#include "lakesift/error.h"
#include "table/table_folder.h"

namespace lakesift {

// A snapshot under a schema, before its manifests are read.
struct SnapshotVersion {
  // `stamped` is a result of TableFolder::Stamped.
  SnapshotVersion(const TableFolder& stamped, std::optional<SnapshotMeta> snapshot,
                  const std::shared_ptr<const SchemaFile>& schema_file);

  TableFolder folder;
  std::optional<SnapshotMeta> meta;  // Nothing for a table without a commit.
  std::shared_ptr<const Schema> schema;
  CacheOwner owner;  // Equal only for the same table, branch, snapshot and schema.
};

// The ids that the newest snapshot and schema are likely to have.
struct HeadGuess {
  std::optional<std::int64_t> snapshot_id;
  std::int64_t schema_id = 0;

  friend bool operator==(const HeadGuess&, const HeadGuess&) = default;
};

// The newest version of a table at some moment.
class TableHead {
 public:
  // It takes one round trip if the guess is right, or one snapshot behind.
  static std::shared_ptr<const TableHead> Find(const TableFolder& folder,
                                               const std::optional<HeadGuess>& guess);

  // A file to look at, to see whether this is still the newest.
  struct Witness {
    std::string path;
    std::optional<FileVersion> version;

    friend bool operator==(const Witness&, const Witness&) = default;
  };

  TableHead(SnapshotVersion version, std::vector<Witness> witnesses);

  const SnapshotVersion& version() const { return version_; }
  // Set if an option rules out reading the table.
  const std::optional<Error>& refusal() const { return refusal_; }
  // For what is cached only as long as this is the newest.
  const CacheLease& lease() const { return lease_; }
  HeadGuess AsGuess() const;
  bool IsSameAs(const TableHead& other) const {
    return version_.owner == other.version_.owner && witnesses_ == other.witnesses_;
  }

  // It takes one round trip, and reads no file.
  bool IsStillNewest() const;

 private:
  SnapshotVersion version_;
  std::vector<Witness> witnesses_;
  std::optional<Error> refusal_;
  CacheLease lease_;
};

}  // namespace lakesift
