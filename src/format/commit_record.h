// What lakesift keeps of a commit in its snapshot's `properties`, which other engines ignore.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/snapshot_json.h"
#include "lakesift/control.h"

namespace lakesift {

// Expiry frees a snapshot's name, which a writer that has fallen behind can then take: see
// write/late_commit.h. On remote storage, expiry leaves a snapshot's file for this long after it
// has seen it, so that a quicker commit need not spend a round trip to rule that out.
inline constexpr std::chrono::milliseconds kRemoteExpiryGrace{1500};

struct CommitRecord {
  // Nothing for another writer's snapshot, even one that has copied these properties.
  static std::optional<CommitRecord> Of(const SnapshotMeta& snapshot);
  // The record that a successor of `parent` starts from.
  static CommitRecord After(const std::optional<SnapshotMeta>& parent);
  void WriteTo(SnapshotMeta& snapshot) const;

  std::string operation;  // "append", "upsert", "compact", ...
  RowChanges rows;
  // Whether no row has been deleted or updated since the table was made or last purged. Nothing if
  // only another writer could have done so.
  std::optional<bool> is_purged;
  // No snapshot after this one, up to the present one, has deleted or updated a row.
  std::int64_t last_removal = 0;
  // A digest of each of the last few snapshots before this one, its parent first.
  std::vector<std::string> ancestors;
};

// Whether `later` was built on `earlier`, and not on another snapshot that had the same id. Nothing
// if `later` does not record that.
std::optional<bool> DescendsFrom(const SnapshotMeta& later, const SnapshotMeta& earlier);

}  // namespace lakesift
