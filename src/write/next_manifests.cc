#include "write/next_manifests.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "format/deletion_vector.h"
#include "format/partition.h"
#include "table/companion_files.h"
#include "table/manifest_set.h"

namespace lakesift {
namespace {

// Paimon's defaults for its options.
constexpr std::int64_t kDefaultManifestBytes = 8 << 20;
constexpr std::int64_t kDefaultMergeMinCount = 30;
constexpr std::int64_t kDefaultDeletionFileBytes = 2 << 20;

// A manifest with this many entries is not merged again, which bounds the work and memory of one
// commit. An entry has statistics for each column.
std::int64_t EntriesPerManifest(const Schema& schema) {
  constexpr std::int64_t kMostStatistics = 1 << 17;
  constexpr std::int64_t kFewest = 128;
  constexpr std::int64_t kMost = 8192;
  return std::clamp(kMostStatistics / (1 + std::ssize(schema.fields)), kFewest, kMost);
}

// `listed_size` is what the file's readers will know of its size.
void WriteMetadata(const TableSnapshot& latest, const std::string& name, std::string bytes,
                   std::int64_t listed_size, NewFiles& files) {
  files.Write("manifest/" + name, bytes);
  latest.folder().FileAt("manifest/" + name, listed_size).Remember(std::move(bytes));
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

// Returns the first row id that is still free.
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

// Writes one index file with the deletion vectors of the first of `groups`, until it is full or the
// partition changes. Its entry has a row for each.
IndexEntry WriteDeletionFile(const Schema& schema, std::span<const FileGroup* const> groups,
                             const RowSet& deleted,
                             const std::map<std::string, DeletionVectorMeta>& metas,
                             NewFiles& files) {
  const std::int64_t target =
      schema.ByteSizeOption("deletion-vector.index-file.target-size", kDefaultDeletionFileBytes);
  const bool bitmap64 = schema.BoolOption("deletion-vectors.bitmap64", false);
  std::string bytes;
  std::vector<DeletionVectorMeta> vectors;
  for (const FileGroup* group : groups) {
    if (group->anchor->entry->partition != groups[0]->anchor->entry->partition) break;
    vectors.push_back(metas.at(group->anchor->name));
    AppendDeletionVector(bytes, deleted.Within(group->rows), group->rows, bitmap64, vectors.back());
    if (std::ssize(bytes) >= target) break;
  }
  const FileGroup& last = *groups[vectors.size() - 1];
  const std::string name = fmt::format("index-{}-0", NewUuid());
  const bool beside_data = schema.BoolOption("index-file-in-data-file-dir", false);
  files.Write((beside_data ? BucketFolder(schema, last.partition) : "index") + "/" + name, bytes);
  return {.partition = last.anchor->entry->partition,
          .bucket = last.anchor->entry->bucket,
          .index_type = std::string(kDeletionVectorsType),
          .file_name = name,
          .file_size = std::ssize(bytes),
          .row_count = std::ssize(vectors),
          .deletion_vectors = vectors};
}

// A data file has one vector, so the index files that hold the touched ones are replaced, and
// their other vectors move to the new files.
void AddDeletions(const TableSnapshot& latest, const RowSet& rows, std::vector<IndexEntry>& entries,
                  NewFiles& files, Context& context) {
  std::map<std::string, DeletionVectorMeta> to_write;
  for (const FileGroup& group : latest.groups()) {
    if (rows.Intersects(group.rows)) to_write[group.anchor->name] = {group.anchor->name};
  }
  std::erase_if(entries, [&](const IndexEntry& entry) {
    if (!entry.deletion_vectors ||
        std::ranges::none_of(*entry.deletion_vectors, [&](const auto& vector) {
          return to_write.contains(vector.data_file_name);
        })) {
      return false;
    }
    for (const auto& vector : *entry.deletion_vectors) to_write[vector.data_file_name] = vector;
    return true;
  });

  std::vector<const FileGroup*> groups;
  RowSet their_rows;
  for (const FileGroup& group : latest.groups()) {
    if (!to_write.contains(group.anchor->name)) continue;
    groups.push_back(&group);
    their_rows.Add(group.rows);
  }
  std::ranges::stable_sort(groups, {}, [](const FileGroup* group) -> const std::string& {
    return group->anchor->entry->partition;
  });
  const RowSet deleted = latest.DeletedRows(their_rows, context) | rows;
  for (std::span left(groups); !left.empty(); left = left.subspan(entries.back().row_count)) {
    entries.push_back(WriteDeletionFile(latest.schema(), left, deleted, to_write, files));
  }
}

IndexEntry ToEntry(const TableSnapshot& base, const NewIndexFile& index) {
  const std::span<const FileGroup> groups = base.GroupsIn(index.rows);
  LAKESIFT_CHECK(base.meta() && !groups.empty());
  return {.partition = groups[0].anchor->entry->partition,
          .index_type = index.kind,
          .file_name = index.name,
          .file_size = index.size,
          .row_count = index.row_count,
          .global_index = GlobalIndexMeta{.rows = index.rows,
                                          .field_id = index.field_id,
                                          .index_meta = index.meta,
                                          .source_meta = EncodeIndexSource(base.meta()->id)}};
}

IndexEntry ToEntry(const TableSnapshot& base, const NewCompanionFile& companion) {
  const std::span<const FileGroup> groups = base.GroupsIn(companion.span);
  LAKESIFT_CHECK(!groups.empty());
  return {.partition = groups[0].anchor->entry->partition,
          .index_type = std::string(kCompanionType),
          .file_name = companion.name,
          .file_size = companion.size,
          .row_count = companion.row_count};
}

}  // namespace

void WriteDataManifests(const TableSnapshot& latest, std::vector<ManifestEntry> new_files,
                        SnapshotMeta& next, NewFiles& files, Context& context) {
  const SnapshotMeta previous = latest.meta().value_or(SnapshotMeta());
  // A writer that chose its own row ids may have left the counter behind them.
  next.next_row_id = AssignRowIds(new_files, std::max(previous.next_row_id.value_or(0),
                                                      latest.stored_rows().Bounds().end.value));
  std::int64_t added = 0;
  for (ManifestEntry& entry : new_files) {
    entry.file.min_sequence_number = entry.file.max_sequence_number = next.id;
    entry.file.creation_time = next.time_millis;
    added += entry.file.row_count;
  }
  std::int64_t total = added;
  for (const FileGroup& group : latest.groups()) {
    for (const auto& file : group.files) total += file->rows.Intersect(group.rows).size();
  }
  next.delta_record_count = added;
  next.total_record_count = total;

  std::vector<ManifestListEntry> delta;
  AppendManifests(latest, new_files, delta, files);
  const auto write_list = [&](std::span<const ManifestListEntry> list, std::string& name) {
    const std::string bytes = EncodeManifestList(list);
    name = fmt::format("manifest-list-{}-0", NewUuid());
    WriteMetadata(latest, name, bytes, std::ssize(bytes), files);
    return std::ssize(bytes);
  };
  next.base_manifest_list_size =
      write_list(BaseManifests(latest, files, context), next.base_manifest_list);
  next.delta_manifest_list_size = write_list(delta, next.delta_manifest_list);
}

std::optional<std::string> WriteIndexManifest(const TableSnapshot& base,
                                              const TableSnapshot& latest, const Changes& changes,
                                              NewFiles& files, Context& context) {
  if (changes.deleted_rows.empty() && changes.added_indexes.empty() &&
      changes.removed_indexes.empty() && changes.added_companions.empty()) {
    return latest.meta() ? latest.meta()->index_manifest : std::nullopt;
  }
  std::vector<IndexEntry> entries = latest.index_entries();
  const std::set<std::string> removed(changes.removed_indexes.begin(),
                                      changes.removed_indexes.end());
  std::erase_if(entries,
                [&](const IndexEntry& entry) { return removed.contains(entry.file_name); });
  for (const NewIndexFile& index : changes.added_indexes) entries.push_back(ToEntry(base, index));
  for (const NewCompanionFile& companion : changes.added_companions)
    entries.push_back(ToEntry(base, companion));
  AddDeletions(latest, changes.deleted_rows, entries, files, context);
  if (entries.empty()) return std::nullopt;
  std::string name = fmt::format("index-manifest-{}-0", NewUuid());
  WriteMetadata(latest, name, EncodeIndexManifest(entries), File::kUnknownSize, files);
  return name;
}

}  // namespace lakesift
