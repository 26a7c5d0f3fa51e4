#include "write/late_commit.h"

#include "format/commit_record.h"
#include "io/create_outcome.h"

namespace lakesift {
namespace {

bool IsRetained(const TableFolder& folder, const SnapshotMeta& snapshot) {
  const std::optional<SnapshotFile> file = folder.FindSnapshot(snapshot.id);
  return file && file->meta.delta_manifest_list == snapshot.delta_manifest_list;
}

// Snapshots expire strictly from the oldest on, which each test here relies on.
bool IsLate(const TableFolder& folder, const std::optional<SnapshotMeta>& parent,
            const SnapshotMeta& ours) {
  if (parent && IsRetained(folder, *parent)) return false;
  if (folder.LatestSnapshotId() <= ours.id) return false;
  if (const std::optional<bool> landed = IsAncestorOfNewest(folder, ours)) return !*landed;
  if (!folder.FindSnapshot(ours.id + 1) && IsRetained(folder, ours)) return true;
  // Another engine has followed a first snapshot, and records no ancestors.
  if (!parent && IsRetained(folder, ours)) return false;
  throw UnknownOutcome(folder.SnapshotPath(ours.id), "the snapshots around it expired meanwhile");
}

}  // namespace

std::optional<bool> IsAncestorOfNewest(const TableFolder& folder, const SnapshotMeta& ours) {
  for (std::int64_t id = ours.id + 1, tried_newest = 0;;) {
    if (const std::optional<SnapshotFile> later = folder.FindSnapshot(id))
      return DescendsFrom(later->meta, ours);
    const std::int64_t newest = folder.LatestSnapshotId().value_or(0);
    if (newest <= ours.id || newest == tried_newest) return std::nullopt;
    // The nearer a snapshot is to ours, the likelier it is to remember it.
    const std::int64_t earliest = folder.EarliestSnapshotId().value_or(newest);
    id = earliest > id ? earliest : (tried_newest = newest);
  }
}

bool WithdrawIfLate(const TableFolder& folder, const std::optional<SnapshotMeta>& parent,
                    const SnapshotMeta& ours) {
  if (!IsLate(folder, parent, ours)) return false;
  try {
    folder.file_system().Remove(folder.SnapshotPath(ours.id));
  } catch (const Error&) {
    return true;  // Nothing follows it, and the next expiry removes it.
  }
  return true;
}

}  // namespace lakesift
