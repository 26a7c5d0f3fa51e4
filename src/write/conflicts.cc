#include "write/conflicts.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "table/column_sources.h"
#include "table/companion_files.h"
#include "table/vector_options.h"
#include "text/text_options.h"

namespace lakesift {
namespace {

void CheckDeletion(const TableSnapshot& base, const TableSnapshot& latest, const RowSet& rows,
                   Context& context) {
  if (rows.empty()) return;
  for (const FileGroup& group : base.GroupsIn(rows.Bounds())) {
    if (rows.Intersects(group.rows) && !HasSameFiles(latest, group)) {
      throw Conflict(
          "another commit has rewritten the rows of {}, some of which were to be deleted",
          group.anchor->name);
    }
  }
  // An upsert deletes rows and adds their successors, which the filter has yet to see.
  if (!(latest.stored_rows() - base.stored_rows()).empty() &&
      latest.LiveRows(rows, context).size() < rows.size()) {
    throw Conflict("another commit has replaced some of the rows that were to be deleted");
  }
}

// Whether the source holds the values that `base` has, in a file that compaction has made of them.
// One whose values are older than those has been restored.
bool IsOnlyCompacted(const TableSnapshot& base, const Field& field, const ColumnSource& source) {
  if (source.file == nullptr || source.file->entry->file.file_source != 1) return false;
  const std::int64_t written = SequenceNumberOf(source);
  return written <= base.id() &&
         std::ranges::all_of(base.SourcesIn(field, source.rows), [&](const ColumnSource& before) {
           return before.file == nullptr || SequenceNumberOf(before) <= written;
         });
}

// The rows whose values of the field may differ between the two snapshots, apart from those that an
// index of `base` is seen to be stale for, if `updates` allows.
RowSet ChangedRows(const TableSnapshot& base, const TableSnapshot& latest, const Field& field,
                   Updates updates) {
  std::set<std::pair<std::string_view, RowRange>> before;
  const auto identity = [](const ColumnSource& source) {
    return std::pair(source.file != nullptr ? std::string_view(source.file->name) : "",
                     source.rows);
  };
  for (const ColumnSource& source : base.SourcesOf(field)) before.insert(identity(source));
  RowSet changed = base.stored_rows() - latest.stored_rows();
  for (const ColumnSource& source : latest.SourcesOf(field)) {
    const bool goes_stale = updates == Updates::kLeaveIndexesStale && source.file != nullptr &&
                            SequenceNumberOf(source) > base.id();
    if (!goes_stale && !before.contains(identity(source)) && !IsOnlyCompacted(base, field, source))
      changed.Add(source.rows);
  }
  return changed;
}

// An index lacks the rows that were deleted when it was built, so those count if they are back.
bool HaveChanged(const TableSnapshot& base, const TableSnapshot& latest, const Field& field,
                 const RowSet& rows, Updates updates, Context& context) {
  if (base.cache_owner() == latest.cache_owner()) return false;
  const RowSet undeleted = base.DeletedRows(rows, context) - latest.DeletedRows(rows, context);
  return !((ChangedRows(base, latest, field, updates) | undeleted) & rows).empty();
}

// A companion may also stand for shards that were built before.
void CheckCodedValues(const TableSnapshot& base, const TableSnapshot& latest,
                      std::span<const NewCompanionFile> added, Context& context) {
  for (const NewCompanionFile& companion : added) {
    for (const Field& field : base.schema().fields) {
      if (!IsCompanionOf(companion.name, field.id)) continue;
      if (latest.schema().FindById(field.id) == nullptr ||
          HaveChanged(base, latest, field, base.stored_rows().Within(companion.span),
                      Updates::kLeaveIndexesStale, context)) {
        throw Conflict(
            "another commit rewrote or restored rows of \"{}\" while they were being coded",
            field.name);
      }
    }
  }
}

void CheckIndexedValues(const TableSnapshot& base, const TableSnapshot& latest,
                        const std::vector<NewIndexFile>& added, Updates updates, Context& context) {
  std::map<int, RowSet> indexed;
  for (const NewIndexFile& index : added) indexed[index.field_id].Add(index.rows);
  for (const auto& [field_id, rows] : indexed) {
    const Field* field = base.schema().FindById(field_id);
    LAKESIFT_CHECK(field != nullptr);
    const Field* now = latest.schema().FindById(field_id);
    if (now == nullptr || !now->type.SameValues(field->type)) {
      throw Conflict("column \"{}\" was dropped or changed type while it was being indexed",
                     field->name);
    }
    if (HaveChanged(base, latest, *field, rows, updates, context)) {
      throw Conflict(
          "another commit rewrote or removed rows of \"{}\" while they were being indexed",
          field->name);
    }
  }
}

void CheckIndexEntries(const TableSnapshot& latest, const Changes& changes) {
  std::set<std::string_view> to_remove(changes.removed_indexes.begin(),
                                       changes.removed_indexes.end());
  std::map<std::pair<std::string_view, int>, RowSet> added;
  for (const NewIndexFile& index : changes.added_indexes) {
    added[{index.kind, index.field_id}].Add(index.rows);
  }
  for (const IndexEntry& entry : latest.index_entries()) {
    if (to_remove.erase(entry.file_name) > 0 || !entry.global_index) continue;
    const GlobalIndexMeta& kept = *entry.global_index;
    const auto rows = added.find({entry.index_type, kept.field_id});
    if (rows != added.end() && rows->second.Intersects(kept.rows)) {
      throw Conflict(
          "another build has indexed some of the same rows meanwhile, in the {} index {}; build "
          "again to index any that are left",
          entry.index_type, entry.file_name);
    }
  }
  if (!to_remove.empty()) {
    throw Conflict("another commit has already removed the index {}", *to_remove.begin());
  }
}

// Two builds may each have found the column without a vector index.
void CheckOneVectorKind(const TableSnapshot& base, const TableSnapshot& latest,
                        const Changes& changes) {
  std::map<int, std::string_view> kinds;
  for (const NewIndexFile& added : changes.added_indexes) {
    if (IsVectorIndexKind(added.kind)) kinds[added.field_id] = added.kind;
  }
  for (const IndexEntry& entry : latest.index_entries()) {
    const auto kind = entry.global_index ? kinds.find(entry.global_index->field_id) : kinds.end();
    if (kind != kinds.end() && entry.index_type != kind->second &&
        IsVectorIndexKind(entry.index_type) &&
        std::ranges::count(base.index_entries(), entry.file_name, &IndexEntry::file_name) == 0) {
      throw Disagreement(Conflict(
          "another build has given the column a {} index meanwhile, and Paimon cannot search a "
          "column that has two kinds",
          entry.index_type));
    }
  }
}

// One build may have changed a column's tokenizer while another extended its index with the old.
void CheckOneTokenizer(const TableSnapshot& base, const TableSnapshot& latest,
                       const Changes& changes) {
  std::map<int, std::string_view> options;
  for (const NewIndexFile& added : changes.added_indexes) {
    if (added.kind == kTextIndexKind) options[added.field_id] = added.meta;
  }
  for (const IndexEntry& entry : latest.index_entries()) {
    if (entry.index_type != kTextIndexKind || !entry.global_index) continue;
    const auto ours = options.find(entry.global_index->field_id);
    if (ours != options.end() && entry.global_index->index_meta != ours->second &&
        std::ranges::count(base.index_entries(), entry.file_name, &IndexEntry::file_name) == 0) {
      throw Conflict(
          "another build has given the column a full-text index with other options meanwhile");
    }
  }
}

}  // namespace

bool HasSameFiles(const TableSnapshot& snapshot, const FileGroup& group) {
  const std::span<const FileGroup> now = snapshot.GroupsIn(group.rows);
  return now.size() == 1 && now[0].rows == group.rows &&
         std::ranges::equal(now[0].files, group.files, {}, &DataFile::name, &DataFile::name);
}

void CheckSameTable(const TableSnapshot& base, const TableSnapshot& latest) {
  if (base.folder().identity() != latest.folder().identity()) {
    throw Conflict("the table at {} was dropped and made again meanwhile", base.location().path);
  }
  if (latest.schema().id < base.schema().id) {
    throw Conflict("schema {} was rolled back meanwhile", base.schema().id);
  }
}

void CheckNotRolledBack(const TableSnapshot& base, const TableSnapshot& latest) {
  if (!base.meta() || base.cache_owner() == latest.cache_owner()) return;
  const std::optional<SnapshotFile> now = latest.folder().FindSnapshot(base.meta()->id);
  if (latest.id() < base.id() ||
      (now && now->meta.delta_manifest_list != base.meta()->delta_manifest_list)) {
    throw Conflict("the table was rolled back past snapshot {} meanwhile", base.meta()->id);
  }
}

void CheckIndexConflicts(const TableSnapshot& base, const TableSnapshot& latest,
                         const Changes& changes, Updates updates, Context& context) {
  CheckIndexedValues(base, latest, changes.added_indexes, updates, context);
  CheckCodedValues(base, latest, changes.added_companions, context);
  CheckIndexEntries(latest, changes);
  CheckOneVectorKind(base, latest, changes);
  CheckOneTokenizer(base, latest, changes);
}

void CheckConflicts(const TableSnapshot& base, const TableSnapshot& latest, const Changes& changes,
                    Context& context) {
  if (!changes.deleted_rows.empty() || !changes.added_indexes.empty() ||
      !changes.added_companions.empty()) {
    CheckNotRolledBack(base, latest);
  }
  CheckDeletion(base, latest, changes.deleted_rows, context);
  CheckIndexConflicts(base, latest, changes, Updates::kConflict, context);
}

}  // namespace lakesift
