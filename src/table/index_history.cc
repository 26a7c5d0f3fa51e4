#include "table/index_history.h"

#include <algorithm>

#include "table/manifest_set.h"

namespace lakesift {

bool IndexHistory::CommittedAfter(const IndexEntry& entry, std::int64_t snapshot_id) {
  if (!earliest_) earliest_ = folder_.EarliestSnapshotId().value_or(current_.id);
  const std::int64_t witness = std::max(snapshot_id, *earliest_);
  return (witness < current_.id && Lacks(witness, entry)) ||
         RecordedOrigin(entry).snapshot_id > snapshot_id;
}

std::optional<std::int64_t> IndexHistory::SchemaAtCommit(const IndexEntry& entry) {
  const std::int64_t id = folder_.FirstSnapshotWhere(
      current_.id, [&](const SnapshotMeta& meta) { return !Lacks(meta.id, entry); });
  const std::optional<std::int64_t> schema_id = Lacks(id - 1, entry) ? SchemaOf(id) : std::nullopt;
  return schema_id ? schema_id : RecordedOrigin(entry).schema_id;
}

std::optional<std::int64_t> IndexHistory::SchemaOf(std::int64_t snapshot_id) {
  if (snapshot_id == current_.id) return current_.schema_id;
  if (const auto file = folder_.FindSnapshot(snapshot_id)) return file->meta.schema_id;
  for (const IndexEntry& entry : entries_) {
    if (!entry.global_index) continue;
    const auto source = DecodeIndexSource(entry.global_index->source_meta.value_or(""));
    if (!source || source->snapshot_id != snapshot_id) continue;
    if (const auto schema_id = RecordedOrigin(entry).source_schema_id) return schema_id;
  }
  return std::nullopt;
}

IndexOrigin IndexHistory::RecordedOrigin(const IndexEntry& entry) {
  if (!recorded_) recorded_ = MergeOrigins(ReadIndexOrigins(folder_));
  const auto found = recorded_->find(entry.file_name);
  return found != recorded_->end() ? found->second : IndexOrigin();
}

bool IndexHistory::Lacks(std::int64_t snapshot_id, const IndexEntry& entry) {
  auto names = names_.find(snapshot_id);
  if (names == names_.end()) names = names_.emplace(snapshot_id, IndexNames(snapshot_id)).first;
  return names->second && !names->second->contains(entry.file_name);
}

std::optional<std::set<std::string>> IndexHistory::IndexNames(std::int64_t snapshot_id) const {
  const std::optional<SnapshotFile> file = folder_.FindSnapshot(snapshot_id);
  if (!file) return std::nullopt;
  Context context;
  std::shared_ptr<const std::vector<IndexEntry>> entries;
  try {
    entries = ReadIndexEntries(folder_, file->meta, context);
  } catch (const Error& error) {
    // It may have expired since, and Java removes a snapshot's manifests before its own file.
    const std::string path = folder_.ManifestPath(file->meta.index_manifest.value_or(""));
    if (error.kind() != ErrorKind::kCorrupt || folder_.file_system().Stat(path)) throw;
    return std::nullopt;
  }
  std::set<std::string> names;
  for (const IndexEntry& entry : *entries) names.insert(entry.file_name);
  return names;
}

}  // namespace lakesift
