#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "format/manifest.h"
#include "table/index_origins.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Finds when a snapshot's index files were committed, from the retained snapshots before it. Any of
// those may expire at any moment. What is left then is what lakesift's own expiry has recorded.
class IndexHistory {
 public:
  explicit IndexHistory(const TableSnapshot& snapshot)
      : folder_(snapshot.folder()),
        current_(*snapshot.meta()),
        entries_(snapshot.index_entries()) {}

  bool CommittedAfter(const IndexEntry& entry, std::int64_t snapshot_id);
  // The schema of the snapshot that added the entry.
  std::optional<std::int64_t> SchemaAtCommit(const IndexEntry& entry);
  // The schema of a snapshot that one of the entries was built from.
  std::optional<std::int64_t> SchemaOf(std::int64_t snapshot_id);

 private:
  IndexOrigin RecordedOrigin(const IndexEntry& entry);
  bool Lacks(std::int64_t snapshot_id, const IndexEntry& entry);
  std::optional<std::set<std::string>> IndexNames(std::int64_t snapshot_id) const;

  const TableFolder& folder_;
  const SnapshotMeta& current_;
  const std::vector<IndexEntry>& entries_;
  std::optional<std::int64_t> earliest_;
  std::optional<IndexOrigins> recorded_;
  std::map<std::int64_t, std::optional<std::set<std::string>>> names_;
};

}  // namespace lakesift
