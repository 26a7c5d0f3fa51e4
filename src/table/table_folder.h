// Where a table keeps its files, and the reading of its snapshot, tag and schema files.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/snapshot_json.h"
#include "io/file.h"
#include "io/file_system.h"
#include "types/schema.h"

namespace lakesift {

class CatalogTable;
struct IndexEntry;

struct SnapshotFile {
  SnapshotMeta meta;
  std::string json;
};

struct SchemaFile {
  std::shared_ptr<const Schema> schema;
  std::string json;
  CacheOwner id;  // A hash of the text.

  static constexpr bool kProtected = true;
  std::size_t bytes() const { return 4 * json.size(); }
};

// One branch of a table. Every call goes to the file system, except as UnderSchema says. If the
// table has a catalog, that gives the newest snapshot and schema, and later files are ignored.
class TableFolder {
 public:
  // Throws kInvalidArgument for a name that no branch can have.
  TableFolder(Location location, const std::optional<std::string>& branch,
              std::map<std::string, std::string> storage);
  explicit TableFolder(std::shared_ptr<const CatalogTable> catalog);

  // Null for a table that was opened by its path.
  const CatalogTable* catalog() const { return catalog_.get(); }

  const Location& location() const { return location_; }
  FileSystem& file_system() const { return *location_.file_system; }
  const std::string& branch() const { return branch_; }
  // The folder of the branch's snapshots, schemas and tags: for the main one, the table's.
  const std::string& branch_path() const { return branch_path_; }
  // With the S3 endpoint and region that were in force on opening. May hold secrets.
  const std::map<std::string, std::string>& storage() const { return storage_; }

  std::string SnapshotPath(std::int64_t id) const;
  std::string HintPath(std::string_view name) const;  // LATEST or EARLIEST.
  std::string SchemaPath(std::int64_t id) const;
  // Throws kInvalidArgument for a name that no tag can have.
  std::string TagPath(const std::string& name) const;
  std::string ManifestPath(std::string_view name) const;

  // Whether there is any schema or snapshot.
  bool HoldsTable() const { return !ListIds("schema").empty() || !ListIds("snapshot").empty(); }
  std::optional<std::int64_t> ReadHint(std::string_view name) const;
  // These two trust a hint file only after checking it against the snapshot files.
  std::optional<std::int64_t> LatestSnapshotId() const;
  std::optional<std::int64_t> EarliestSnapshotId() const;
  // Throws kNotFound if there is no such table or branch.
  std::int64_t LatestSchemaId() const;
  std::vector<std::string> TagNames() const;  // Sorted.
  // The numbers of the files "<kind>/<kind>-<number>", ascending.
  std::vector<std::int64_t> ListIds(std::string_view kind) const;

  std::optional<SnapshotFile> FindSnapshot(std::int64_t id) const;
  std::optional<SnapshotFile> FindTag(const std::string& name) const;
  // Throws kCorrupt if it is missing.
  std::shared_ptr<const SchemaFile> ReadSchema(std::int64_t id) const;
  // For those files' texts, if the caller has read them.
  SnapshotMeta DecodeSnapshot(std::int64_t id, const std::string& json) const;
  std::shared_ptr<const SchemaFile> DecodeSchema(std::int64_t id, const std::string& json) const;

  // The id of the first retained snapshot before `end` that passes, or else `end`. Once `passes` is
  // true of a snapshot, it must be of the later ones.
  std::int64_t FirstSnapshotWhere(std::int64_t end,
                                  const std::function<bool(const SnapshotMeta&)>& passes) const;

  // A copy whose cache keys identify the table that is at the path now, and no earlier one.
  TableFolder Stamped() const;
  // The same for a caller that has the version of the main branch's first schema.
  TableFolder Stamped(std::optional<FileVersion> first_schema) const;
  std::string FirstSchemaPath() const { return location_.path + "/schema/schema-0"; }
  // A stamped copy that caches this schema and those before it. A schema's id can be used again
  // after a rollback, but not while a later schema stays.
  TableFolder UnderSchema(std::shared_ptr<const SchemaFile> schema) const;
  // A copy whose Files share nothing in the cache with any others, and so are read from storage.
  TableFolder Unshared() const;
  // For cache keys. It may change though the table has not, as when a mount renumbers its inodes.
  std::uint64_t stamp() const { return stamp_; }
  // Changes only if the table is dropped and made again.
  std::uint64_t identity() const { return identity_; }
  // An `external_path`, which is a URI, wins over the path inside the table.
  File FileAt(std::string_view relative_path, std::int64_t size,
              const std::optional<std::string>& external_path = std::nullopt) const;
  // For an entry whose file is in the index folder, or external.
  File IndexFileOf(const IndexEntry& entry) const;

 private:
  Location LocateExternal(const std::string& uri) const;

  std::shared_ptr<const CatalogTable> catalog_;
  Location location_;
  std::string branch_;
  std::string branch_path_;
  std::map<std::string, std::string> storage_;
  std::uint64_t stamp_ = 0;
  std::optional<std::uint64_t> lasting_stamp_;
  std::uint64_t identity_ = 0;
  std::shared_ptr<const SchemaFile> newest_schema_;
};

}  // namespace lakesift
