#include "write/next_manifests.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "format/partition.h"
#include "table/manifest_set.h"

namespace lakesift {
namespace {

// Paimon's defaults for its options.
constexpr std::int64_t kDefaultManifestBytes = 8 << 20;
constexpr std::int64_t kDefaultMergeMinCount = 30;

// A manifest with this many entries is not merged again, which bounds the work and memory of one
// commit. An entry has statistics for each column.
std::int64_t EntriesPerManifest(const Schema& schema) {
  constexpr std::int64_t kMostStatistics = 1 << 17;
  constexpr std::int64_t kFewest = 128;
  constexpr std::int64_t kMost = 8192;
  return std::clamp(kMostStatistics / (1 + std::ssize(schema.fields)), kFewest, kMost);
}

RowStats PartitionStats(const Schema& schema, std::span<const ManifestEntry> entries) {
  const std::vector<DataType> types = PartitionTypes(schema);
  std::vector<Value> min(types.size());
  std::vector<Value> max(types.size());
  std::vector<std::int64_t> nulls(types.size());
  for (const ManifestEntry& entry : entries) {
    const std::vector<Value> values =
        DecodePartition(schema, entry.partition, entry.file.file_name);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (IsNull(values[i])) {
        ++nulls[i];
        continue;
      }
      if (IsNull(min[i]) || Compare(values[i], min[i]) < 0) min[i] = values[i];
      if (Compare(values[i], max[i]) > 0) max[i] = values[i];
    }
  }
  return {EncodeBinaryRow(min, types), EncodeBinaryRow(max, types), {nulls.begin(), nulls.end()}};
}

void Widen(std::optional<std::int64_t>& min, std::optional<std::int64_t>& max, std::int64_t value) {
  min = std::min(min.value_or(value), value);
  max = std::max(max.value_or(value), value);
}

ManifestListEntry WriteManifest(const TableSnapshot& latest, std::span<const ManifestEntry> entries,
                                NewFiles& files) {
  const std::string bytes = EncodeManifest(entries);
  ManifestListEntry listed{.file_name = fmt::format("manifest-{}-0", NewUuid()),
                           .file_size = std::ssize(bytes),
                           .partition_stats = PartitionStats(latest.schema(), entries)};
  bool all_have_row_ids = true;
  for (const ManifestEntry& entry : entries) {
    ++(entry.kind == EntryKind::kAdd ? listed.num_added_files : listed.num_deleted_files);
    listed.schema_id = std::max(listed.schema_id, entry.file.schema_id);
    Widen(listed.min_bucket, listed.max_bucket, entry.bucket);
    Widen(listed.min_level, listed.max_level, entry.file.level);
    const std::int64_t first = entry.file.first_row_id.value_or(0);
    Widen(listed.min_row_id, listed.max_row_id, first);
    Widen(listed.min_row_id, listed.max_row_id, first + entry.file.row_count - 1);
    all_have_row_ids = all_have_row_ids && entry.file.first_row_id;
  }
  if (!all_have_row_ids) listed.min_row_id = listed.max_row_id = std::nullopt;
  WriteMetadata(latest, listed.file_name, bytes, listed.file_size, files);
  return listed;
}

void AppendManifests(const TableSnapshot& latest, std::span<const ManifestEntry> entries,
                     std::vector<ManifestListEntry>& list, NewFiles& files) {
  while (!entries.empty()) {
    const std::size_t count =
        std::min<std::size_t>(entries.size(), EntriesPerManifest(latest.schema()));
    list.push_back(WriteManifest(latest, entries.first(count), files));
    entries = entries.subspan(count);
  }
}

// The manifests of `latest`, with the small ones at the end merged once there are many.
std::vector<ManifestListEntry> BaseManifests(const TableSnapshot& latest, NewFiles& files,
                                             Context& context) {
  if (!latest.meta()) return {};
  const Schema& schema = latest.schema();
  std::vector<ManifestListEntry> list = ListManifests(latest.folder(), *latest.meta(), context);
  const std::int64_t target_size =
      schema.ByteSizeOption("manifest.target-file-size", kDefaultManifestBytes);
  const auto is_full = [&](const ManifestListEntry& listed) {
    return listed.file_size >= target_size ||
           listed.num_added_files + listed.num_deleted_files >= EntriesPerManifest(schema);
  };
  const auto small = std::find_if(list.rbegin(), list.rend(), is_full).base();
  if (list.end() - small < std::max<std::int64_t>(2, schema.IntOption("manifest.merge-min-count",
                                                                      kDefaultMergeMinCount))) {
    return list;
  }
  std::vector<ManifestEntry> merged;
  for (const LocatedEntry& located : MergeEntries(latest.folder(), {small, list.end()}, context)) {
    merged.push_back(*located.entry);
  }
  list.erase(small, list.end());
  AppendManifests(latest, merged, list, files);
  return list;
}

// A removed file is named until its snapshot's successor merges manifests. Its statistics, which
// hold values of its rows, need not stay that long.
ManifestEntry WithoutStatistics(ManifestEntry entry) {
  entry.file.value_stats = {};
  entry.file.value_stats_cols = ShareNames({});
  return entry;
}

// The files of `latest` in new manifests, which name none that earlier commits removed.
std::vector<ManifestListEntry> CompactedManifests(const TableSnapshot& latest,
                                                  const std::set<std::string_view>& removed,
                                                  NewFiles& files, Context& context) {
  const std::vector<ManifestListEntry> old =
      ListManifests(latest.folder(), latest.meta().value(), context);
  std::vector<ManifestEntry> entries;
  for (const LocatedEntry& located : MergeEntries(latest.folder(), old, context)) {
    const ManifestEntry& entry = *located.entry;
    entries.push_back(removed.contains(entry.file.file_name) ? WithoutStatistics(entry) : entry);
  }
  std::vector<ManifestListEntry> list;
  AppendManifests(latest, entries, list, files);
  return list;
}

}  // namespace

void WriteMetadata(const TableSnapshot& latest, const std::string& name, std::string bytes,
                   std::int64_t listed_size, NewFiles& files) {
  files.Write("manifest/" + name, bytes);
  latest.folder().FileAt("manifest/" + name, listed_size).Remember(std::move(bytes));
}

// A writer that chose its own row ids may have left the counter behind them.
RowId NextRowId(const TableSnapshot& snapshot) {
  const RowId counted{snapshot.meta() ? snapshot.meta()->next_row_id.value_or(0) : 0};
  return std::max(counted, snapshot.stored_rows().Bounds().end);
}

std::int64_t AssignRowIds(std::vector<ManifestEntry>& entries, std::int64_t next_row_id) {
  std::int64_t group_start = next_row_id;
  std::map<std::optional<std::vector<std::string>>, std::int64_t> next_by_columns;
  for (ManifestEntry& entry : entries) {
    DataFileMeta& file = entry.file;
    if (file.is_dedicated()) {
      std::int64_t& next = next_by_columns.try_emplace(file.write_cols, group_start).first->second;
      file.first_row_id = std::exchange(next, next + file.row_count);
      LAKESIFT_CHECK(next <= next_row_id);
    } else {
      next_by_columns.clear();
      file.first_row_id = group_start = std::exchange(next_row_id, next_row_id + file.row_count);
      if (next_row_id >= kRowIdLimit) throw Unsupported("the table has run out of row ids");
    }
  }
  return next_row_id;
}

std::vector<ManifestEntry> PlaceAddedFiles(const TableSnapshot& latest, const Changes& changes,
                                           SnapshotMeta& next) {
  std::vector<ManifestEntry> added = changes.data_files;
  std::int64_t next_row_id = AssignRowIds(added, NextRowId(latest).value);
  added.insert(added.end(), changes.rewritten_files.begin(), changes.rewritten_files.end());
  for (ManifestEntry& entry : added)
    entry.file.min_sequence_number = entry.file.max_sequence_number = next.id;
  added.insert(added.end(), changes.placed_files.begin(), changes.placed_files.end());
  for (ManifestEntry& entry : added) {
    entry.file.creation_time = next.time_millis;
    next_row_id = std::max(next_row_id, entry.file.first_row_id.value() + entry.file.row_count);
  }
  next.next_row_id = next_row_id;
  return added;
}

void WriteDataManifests(const TableSnapshot& latest, const Changes& changes,
                        std::span<const ManifestEntry> added, SnapshotMeta& next, NewFiles& files,
                        Context& context) {
  const std::set<std::string_view> removed(changes.removed_files.begin(),
                                           changes.removed_files.end());
  std::vector<ManifestEntry> delta_entries;
  std::int64_t records = 0;
  std::int64_t added_records = 0;
  for (const FileGroup& group : latest.groups()) {
    for (const auto& file : group.files) {
      // A dedicated file may be in several groups, and counts in the first.
      if (!group.rows.Contains(file->rows.begin)) continue;
      records += file->rows.size();
      if (!removed.contains(file->name)) continue;
      added_records -= file->rows.size();
      delta_entries.push_back(WithoutStatistics(*file->entry));
      delta_entries.back().kind = EntryKind::kDelete;
    }
  }
  LAKESIFT_CHECK(delta_entries.size() == removed.size());
  for (const ManifestEntry& entry : added) added_records += entry.file.row_count;
  delta_entries.insert(delta_entries.end(), added.begin(), added.end());
  next.delta_record_count = added_records;
  next.total_record_count = records + added_records;

  std::vector<ManifestListEntry> delta;
  AppendManifests(latest, delta_entries, delta, files);
  const auto write_list = [&](std::span<const ManifestListEntry> list, std::string& name) {
    const std::string bytes = EncodeManifestList(list);
    name = fmt::format("manifest-list-{}-0", NewUuid());
    WriteMetadata(latest, name, bytes, std::ssize(bytes), files);
    return std::ssize(bytes);
  };
  next.base_manifest_list_size =
      write_list(changes.is_compaction() ? CompactedManifests(latest, removed, files, context)
                                         : BaseManifests(latest, files, context),
                 next.base_manifest_list);
  next.delta_manifest_list_size = write_list(delta, next.delta_manifest_list);
}

}  // namespace lakesift
