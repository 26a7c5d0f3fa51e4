#include "write/conflicts.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "table/column_sources.h"
#include "table/vector_options.h"

namespace lakesift {
namespace {

// Snapshot ids and row ids are reused after a rollback.
void CheckNotRolledBack(const TableSnapshot& base, const TableSnapshot& latest) {
  if (!base.meta() || base.cache_owner() == latest.cache_owner()) return;
  const std::optional<SnapshotFile> now = latest.folder().FindSnapshot(base.meta()->id);
  if (latest.id() < base.id() ||
      (now && now->meta.delta_manifest_list != base.meta()->delta_manifest_list)) {
    throw Conflict("the table was rolled back past snapshot {} meanwhile", base.meta()->id);
  }
}

void CheckDeletion(const TableSnapshot& base, const TableSnapshot& latest, const RowSet& rows) {
  for (const FileGroup& group : base.GroupsIn(rows.Bounds())) {
    if (!rows.Intersects(group.rows)) continue;
    const std::span<const FileGroup> now = latest.GroupsIn(group.rows);
    if (now.size() != 1 || now[0].rows != group.rows ||
        !std::ranges::equal(now[0].files, group.files, {}, &DataFile::name, &DataFile::name)) {
      throw Conflict(
          "another commit has rewritten the rows of {}, some of which were to be deleted",
          group.anchor->name);
    }
  }
}

// The rows whose values of the field may differ between the two snapshots.
RowSet ChangedRows(const TableSnapshot& base, const TableSnapshot& latest, const Field& field) {
  std::set<std::pair<std::string_view, RowRange>> before;
  const auto identity = [](const ColumnSource& source) {
    return std::pair(source.file != nullptr ? std::string_view(source.file->name) : "",
                     source.rows);
  };
  for (const ColumnSource& source : base.SourcesOf(field)) before.insert(identity(source));
  RowSet changed = base.stored_rows() - latest.stored_rows();
  for (const ColumnSource& source : latest.SourcesOf(field)) {
    const bool only_compacted = source.file != nullptr &&
                                source.file->entry->file.file_source == 1 &&
                                SequenceNumberOf(source) <= base.id();
    if (!only_compacted && !before.contains(identity(source))) changed.Add(source.rows);
  }
  return changed;
}

void CheckIndexedValues(const TableSnapshot& base, const TableSnapshot& latest,
                        const std::vector<NewIndexFile>& added) {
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
    if (!(ChangedRows(base, latest, *field) & rows).empty()) {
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
  if (changes.added_indexes.empty()) return;
  const NewIndexFile& added = changes.added_indexes.front();  // A build is of one column and kind.
  if (!IsVectorIndexKind(added.kind)) return;
  for (const IndexEntry& entry : latest.index_entries()) {
    if (entry.global_index && entry.global_index->field_id == added.field_id &&
        entry.index_type != added.kind && IsVectorIndexKind(entry.index_type) &&
        std::ranges::count(base.index_entries(), entry.file_name, &IndexEntry::file_name) == 0) {
      throw Conflict(
          "another build has given the column a {} index meanwhile, and Paimon cannot search a "
          "column that has two kinds",
          entry.index_type);
    }
  }
}

}  // namespace

void CheckConflicts(const TableSnapshot& base, const TableSnapshot& latest,
                    const Changes& changes) {
  if (base.folder().identity() != latest.folder().identity()) {
    throw Conflict("the table at {} was dropped and made again meanwhile", base.location().path);
  }
  if (latest.schema().id < base.schema().id) {
    throw Conflict("schema {} was rolled back meanwhile", base.schema().id);
  }
  if (!changes.deleted_rows.empty() || !changes.added_indexes.empty() ||
      !changes.added_companions.empty()) {
    CheckNotRolledBack(base, latest);
  }
  CheckDeletion(base, latest, changes.deleted_rows);
  CheckIndexedValues(base, latest, changes.added_indexes);
  CheckIndexEntries(latest, changes);
  CheckOneVectorKind(base, latest, changes);
}

}  // namespace lakesift
