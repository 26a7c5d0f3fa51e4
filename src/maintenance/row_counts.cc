#include "maintenance/row_counts.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/row_set.h"
#include "format/commit_record.h"
#include "format/manifest.h"

namespace lakesift {
namespace {

// Reads past the cache, since no search needs an old snapshot's manifests.
class ManifestReader {
 public:
  explicit ManifestReader(const TableFolder& folder) : folder_(folder) {}

  // Whether every file so far was there.
  bool is_complete() const { return is_complete_; }

  template <typename Decode>
  auto Read(const std::string& name, std::optional<std::int64_t> size, const Decode& decode) {
    const std::string path = folder_.ManifestPath(name);
    const std::optional<std::string> content = folder_.file_system().ReadIfExists(path);
    is_complete_ = is_complete_ && content;
    if (!content) return decltype(decode({}, path))();
    CheckListedFile(path, size.value_or(FileSystem::kUnknownSize), std::ssize(*content));
    return decode(AsBytes(*content), path);
  }

 private:
  const TableFolder& folder_;
  bool is_complete_ = true;
};

// The files that a commit adds, or those that it deletes.
struct FileRows {
  std::set<std::string> names;
  RowSet tracked;
  std::int64_t untracked = 0;  // In a table without row ids.

  void Add(const DataFileMeta& file) {
    names.insert(file.file_name);
    if (file.first_row_id) {
      tracked.Add(RowRange{RowId{*file.first_row_id}, RowId{*file.first_row_id + file.row_count}});
    } else if (!file.is_dedicated()) {
      untracked += file.row_count;
    }
  }
};

// The rows that deletion vectors remove, except those of the files `ignored`.
std::optional<std::int64_t> CountMasked(ManifestReader& reader, const SnapshotMeta& snapshot,
                                        const std::set<std::string>& ignored) {
  std::int64_t rows = 0;
  if (!snapshot.index_manifest) return rows;
  for (const IndexEntry& entry : reader.Read(*snapshot.index_manifest, {}, DecodeIndexManifest)) {
    if (!entry.deletion_vectors) continue;
    for (const DeletionVectorMeta& vector : *entry.deletion_vectors) {
      if (ignored.contains(vector.data_file_name)) continue;
      if (!vector.cardinality || __builtin_add_overflow(rows, *vector.cardinality, &rows)) {
        return std::nullopt;
      }
    }
  }
  return rows;
}

// A row id past those of all the rows that the table had before the snapshot.
std::optional<std::int64_t> EndOfOlderRows(ManifestReader& reader, const SnapshotMeta& snapshot,
                                           const SnapshotMeta* parent) {
  if (parent != nullptr && parent->next_row_id) return parent->next_row_id;
  std::int64_t end = 0;
  for (const ManifestListEntry& listed : reader.Read(
           snapshot.base_manifest_list, snapshot.base_manifest_list_size, DecodeManifestList)) {
    if (!listed.max_row_id || *listed.max_row_id >= kRowIdLimit) return std::nullopt;
    end = std::max(end, *listed.max_row_id + 1);
  }
  return end;
}

RowCounts CountFromManifests(ManifestReader& reader, const SnapshotMeta& snapshot,
                             const SnapshotMeta* parent) {
  FileRows added;
  FileRows removed;
  for (const ManifestListEntry& listed : reader.Read(
           snapshot.delta_manifest_list, snapshot.delta_manifest_list_size, DecodeManifestList)) {
    for (const auto& entry : reader.Read(listed.file_name, listed.file_size, DecodeManifest)) {
      (entry.kind == EntryKind::kAdd ? added : removed).Add(entry.file);
    }
  }
  // Files that are only moved, as when row ids are reassigned, are both deleted and added.
  if (std::ranges::any_of(added.names, [&](const auto& n) { return removed.names.contains(n); })) {
    return {};
  }
  RowCounts counts{.added = added.untracked, .updated = 0};
  if (!added.tracked.empty()) {
    const std::optional<std::int64_t> end = EndOfOlderRows(reader, snapshot, parent);
    if (!end) return {};
    const std::int64_t rewritten = added.tracked.CountIn({RowId{0}, RowId{*end}});
    if (rewritten > 0 && !removed.names.empty()) return {};
    counts.added = added.untracked + added.tracked.size() - rewritten;
    // An update writes whole files, with the rows that it leaves as they were.
    if (rewritten > 0) counts.updated = std::nullopt;
  }
  const std::int64_t removed_rows = removed.untracked + removed.tracked.size();
  if (parent == nullptr) {
    if (snapshot.commit_kind == "APPEND" && removed_rows == 0) counts.deleted = 0;
  } else if (removed_rows == 0 && parent->index_manifest == snapshot.index_manifest) {
    counts.deleted = 0;
  } else {
    const std::optional<std::int64_t> before = CountMasked(reader, *parent, {});
    const std::optional<std::int64_t> after = CountMasked(reader, snapshot, removed.names);
    if (before && after && *after - *before >= -removed_rows && *after < kRowIdLimit) {
      counts.deleted = removed_rows + *after - *before;
    }
  }
  return counts;
}

}  // namespace

RowCounts CountRowChanges(const TableFolder& folder, const SnapshotMeta& snapshot,
                          const SnapshotMeta* parent) {
  if (const std::optional<CommitRecord> record = CommitRecord::Of(snapshot)) {
    return {record->rows.added, record->rows.deleted, record->rows.updated};
  }
  if (snapshot.commit_kind == "COMPACT" || snapshot.commit_kind == "ANALYZE") return {0, 0, 0};
  const SnapshotMeta empty_table{.next_row_id = 0};
  ManifestReader reader(folder);
  const RowCounts counts =
      CountFromManifests(reader, snapshot, snapshot.id == 1 ? &empty_table : parent);
  return reader.is_complete() ? counts : RowCounts();
}

}  // namespace lakesift
