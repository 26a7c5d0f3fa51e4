#include "maintenance/erasure.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "format/commit_record.h"
#include "maintenance/compaction_plan.h"
#include "table/manifest_set.h"
#include "table/vector_options.h"
#include "write/conflicts.h"
#include "write/next_manifests.h"

namespace lakesift {
namespace {

// The row ids that were given out, and that no file has any more.
std::int64_t RetiredIds(const TableSnapshot& snapshot) {
  return NextRowId(snapshot).value - snapshot.stored_rows().size();
}

// Compaction leaves no trace of the updates that it merged.
bool MayHaveBeenUpdated(const FileGroup& group, const Schema& schema) {
  return HoldsOldValues(group, schema) || std::ranges::any_of(group.files, [](const auto& file) {
           return file->entry->file.file_source == 1;
         });
}

}  // namespace

bool MayHaveRemovedValues(const TableSnapshot& snapshot) {
  if (const auto is_purged = CommitRecord::After(snapshot.meta()).is_purged) return !*is_purged;
  return RetiredIds(snapshot) > 0 ||
         std::ranges::count(snapshot.index_entries(), kDeletionVectorsType,
                            &IndexEntry::index_type) > 0 ||
         std::ranges::any_of(snapshot.groups(), [&](const FileGroup& group) {
           return MayHaveBeenUpdated(group, snapshot.schema());
         });
}

bool HasGaps(const TableSnapshot& snapshot, const IndexFile& index) {
  return snapshot.stored_rows().CountIn(index.rows) < index.rows.size();
}

bool MayOutliveValues(const TableSnapshot& snapshot, const IndexFile& index) {
  return IsVectorIndexKind(index.kind) || index.is_stale() || HasGaps(snapshot, index);
}

bool HasRemovedValuesSince(const TableSnapshot& base, const TableSnapshot& latest,
                           Context& context) {
  return RetiredIds(base) != RetiredIds(latest) ||
         latest.DeletedRows(latest.stored_rows(), context) !=
             base.DeletedRows(base.stored_rows(), context) ||
         std::ranges::any_of(latest.groups(), [&](const FileGroup& group) {
           return !HasSameFiles(base, group) && MayHaveBeenUpdated(group, latest.schema());
         });
}

bool ManifestsHoldRemovedValues(const TableSnapshot& snapshot, Context& context) {
  if (!snapshot.meta()) return false;
  std::set<std::string_view> names;
  std::set<std::string_view> partitions;
  for (const FileGroup& group : snapshot.groups()) {
    for (const auto& file : group.files) {
      names.insert(file->name);
      partitions.insert(file->entry->partition);
    }
  }
  const auto holds_values = [&](const LocatedEntry& located) {
    const DataFileMeta& file = located.entry->file;
    return file.row_count > 0 && !names.contains(file.file_name) &&
           (file.value_stats.min_values != EmptyBinaryRow() || file.embedded_file_index ||
            !partitions.contains(located.entry->partition));
  };
  // One at a time, since together they would cancel the entries that add and remove a file.
  return std::ranges::any_of(
      ListManifests(snapshot.folder(), *snapshot.meta(), context), [&](const auto& manifest) {
        return std::ranges::any_of(MergeEntries(snapshot.folder(), {&manifest, 1}, context),
                                   holds_values);
      });
}

}  // namespace lakesift
