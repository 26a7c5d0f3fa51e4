// One branch of a table in a REST catalog, and the calls that lakesift makes for it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog_options.h"
#include "catalog/per_process.h"
#include "catalog/rest_request.h"
#include "catalog/table_name.h"
#include "format/snapshot_json.h"
#include "io/file_system.h"
#include "lakesift/error.h"

namespace lakesift {

class RestClient;
class TableStorage;

struct CatalogSchema {
  std::int64_t id = 0;
  std::string json;  // As a schema file would have it.
};

struct CatalogSnapshot {
  SnapshotMeta meta;
  std::string json;
  std::optional<std::string> uuid;
};

struct NewestSnapshot {
  // False if the catalog keeps no snapshots for this table, and leaves them to its folder.
  bool is_known = true;
  std::optional<CatalogSnapshot> snapshot;
};

// What a commit adds to one partition. Removed files count negatively.
struct PartitionStatistics {
  std::map<std::string, std::string> spec;
  std::int64_t records = 0;
  std::int64_t bytes = 0;
  std::int64_t files = 0;
  std::int64_t last_file_millis = 0;
  int total_buckets = 0;
};

// Safe to use from many threads. Its calls throw kNotFound once the table is dropped.
class CatalogTable {
 public:
  // Throws kNotFound if there is no such table, and kUnsupported if it has `query-auth.enabled`.
  CatalogTable(TableName name, CatalogOptions options, CatalogOptions storage);
  ~CatalogTable();

  // What it was made from. The options may hold secrets, but never vended ones.
  const TableName& name() const { return name_; }
  const CatalogOptions& options() const { return options_; }
  const CatalogOptions& storage() const { return storage_; }

  const Location& location() const { return location_; }
  // For a file outside the table's folder.
  Location Locate(std::string_view uri) const;
  // Changes if the table is dropped and made again.
  std::uint64_t identity() const { return identity_; }
  // Also differs between callers, who must not be served through each other's credentials.
  std::uint64_t caller_identity() const { return caller_identity_; }

  CatalogSchema LoadSchema() const;
  // What LoadSchema gave last, without a request.
  CatalogSchema LastSchema() const;
  NewestSnapshot LoadNewest() const;
  // The id that LoadNewest gave last, without a request; 0 if there is none.
  std::int64_t LastSnapshotId() const;
  // These two give nothing if it is missing, or if the catalog lacks the call.
  std::optional<CatalogSnapshot> FindSnapshot(std::int64_t id) const;
  std::optional<CatalogSnapshot> FindTag(const std::string& tag) const;

  // Throws kUnsupported for a table that the catalog only points to.
  void CheckWritable() const;
  // Throws kUnsupported for a change that has no call here, such as "expire snapshots".
  [[noreturn]] void Refuse(std::string_view change) const;

  struct CommitAnswer {
    bool is_accepted = false;
    bool is_uncertain = false;     // Some try may have been accepted, or may still be.
    std::optional<Error> failure;  // Absent if the catalog said to try again on a newer snapshot.
  };
  // Offers the snapshot that follows the one with `parent_uuid`. After a failure that may pass it
  // offers the same again, if `wants_retry` says so. It throws only if nothing was sent.
  CommitAnswer Commit(const std::optional<std::string>& parent_uuid, const SnapshotMeta& next,
                      std::span<const PartitionStatistics> statistics,
                      std::function<bool()> wants_retry) const;
  void ChangeOptions(const CatalogOptions& set, std::span<const std::string> unset) const;
  // These two return false if the name is taken, or unknown.
  bool CreateTag(const std::string& tag, std::int64_t snapshot_id) const;
  bool DropTag(const std::string& tag) const;

 private:
  struct Description;
  struct Seen {
    std::mutex mutex;
    std::optional<CatalogSchema> schema;
    std::int64_t snapshot_id = 0;
  };

  // `verb` goes before the table's name in errors.
  RestRequest RequestFor(const char* action, std::string_view verb,
                         const std::vector<std::string>& below = {}) const;
  Description Describe() const;
  std::optional<CatalogSnapshot> FindVersion(const RestRequest& request) const;

  TableName name_;
  CatalogOptions options_;
  CatalogOptions storage_;
  std::shared_ptr<const RestClient> client_;
  std::string id_;
  std::string path_;
  bool is_external_ = false;
  std::uint64_t identity_ = 0;
  std::uint64_t caller_identity_ = 0;
  std::shared_ptr<TableStorage> table_storage_;
  Location location_;
  PerProcess<Seen> seen_;
};

}  // namespace lakesift
