#include "write/next_snapshot.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/text.h"
#include "format/commit_record.h"
#include "write/next_index_manifest.h"
#include "write/next_manifests.h"
#include "write/publish.h"

namespace lakesift {
namespace {

Operation OperationOf(const Changes& changes) {
  if (changes.operation) return *changes.operation;
  if (!changes.deleted_rows.empty()) return Operation::kDelete;
  return changes.ChangesFiles() ? Operation::kAppend : Operation::kIndex;
}

const char* CommitKindOf(const Changes& changes) {
  if (changes.is_compaction()) return "COMPACT";
  // Upstream's writers look for conflicts with deletions in snapshots of this kind.
  const bool overwrites = !changes.deleted_rows.empty() || !changes.removed_files.empty() ||
                          changes.operation == Operation::kRestore;
  return overwrites ? "OVERWRITE" : "APPEND";
}

RowChanges CountRows(const TableSnapshot& latest, const Changes& changes, Context& context) {
  if (changes.rows) return *changes.rows;
  RowChanges rows{.deleted = latest.LiveRows(changes.deleted_rows, context).size()};
  for (const ManifestEntry& entry : changes.data_files)
    rows.added += entry.file.is_dedicated() ? 0 : entry.file.row_count;
  return rows;
}

// A purge counts only if no rows were deleted or updated beside it. An index that was begun before
// one may have been trained on the rows that it removed.
std::optional<bool> StaysPurged(const TableSnapshot& base, const TableSnapshot& latest,
                                const Changes& changes) {
  if (changes.operation == Operation::kPurge) return !changes.leaves_removed_values;
  if (changes.operation == Operation::kUpdate || changes.operation == Operation::kRestore ||
      !changes.deleted_rows.empty()) {
    return false;
  }
  const std::optional<bool> is_purged = CommitRecord::After(latest.meta()).is_purged;
  return is_purged == true && changes.ChangesIndexes() ? CommitRecord::After(base.meta()).is_purged
                                                       : is_purged;
}

}  // namespace

SnapshotMeta WriteNextSnapshot(const TableSnapshot& base, const TableSnapshot& latest,
                               std::int64_t schema_id, const Changes& changes, NewFiles& files,
                               Context& context) {
  constexpr std::array kOperationNames = {"append", "delete",  "upsert", "update",
                                          "index",  "compact", "purge",  "restore"};
  const SnapshotMeta previous = latest.meta().value_or(SnapshotMeta());
  SnapshotMeta next{.id = previous.id + 1,
                    .schema_id = schema_id,
                    .commit_user = NewUuid(),
                    .commit_kind = CommitKindOf(changes),
                    // Time travel searches snapshots by time, so it must not run backwards.
                    .time_millis = std::max(NowMillis(), previous.time_millis),
                    .watermark = previous.watermark};
  // Statistics hold the least and greatest values of columns.
  if (previous.schema_id == next.schema_id && changes.operation != Operation::kPurge)
    next.statistics = previous.statistics;
  const std::vector<ManifestEntry> added = PlaceAddedFiles(latest, changes, next);
  next.index_manifest = WriteIndexManifest(base, latest, changes, added, files, context);
  WriteDataManifests(latest, changes, added, next, files, context);

  CommitRecord record = CommitRecord::After(latest.meta());
  record.operation = kOperationNames.at(static_cast<std::size_t>(OperationOf(changes)));
  record.rows = CountRows(latest, changes, context);
  record.is_purged = StaysPurged(base, latest, changes);
  if (record.rows.deleted > 0 || record.rows.updated > 0 ||
      changes.operation == Operation::kRestore)
    record.last_removal = next.id;
  record.WriteTo(next);
  return next;
}

}  // namespace lakesift
