#include "table/file_groups.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "format/partition.h"
#include "io/thread_pool.h"
#include "table/key_layout.h"
#include "table/manifest_set.h"
#include "types/blob_columns.h"

namespace lakesift {
namespace {

// With this option, a file that lists no columns leaves out those that have files of their own.
bool IsLeftToDedicatedFiles(const Field& field, const Schema& schema) {
  const bool dedicated = IsInBlobFiles(schema, field) || (field.type.kind == TypeKind::kVector &&
                                                          schema.Option("vector.file.format"));
  return dedicated && schema.BoolOption("data-evolution.write-cols-optimization.enabled", false);
}

FileColumns ColumnsOf(const DataFileMeta& file, const Schema& schema, std::string_view manifest) {
  FileColumns columns;
  if (!schema.primary_keys.empty()) columns.with_keys = KeyedFileFields(schema);
  if (!file.write_cols) {
    for (const Field& field : schema.fields) {
      if (!IsLeftToDedicatedFiles(field, schema)) columns.whole.push_back(&field);
    }
    return columns;
  }
  for (const std::string& name : *file.write_cols) {
    if (const Field* field = schema.FindByName(name)) {
      columns.whole.push_back(field);
      continue;
    }
    if (name == "_ROW_ID" || name == "_SEQUENCE_NUMBER") continue;
    const auto parent = std::ranges::find_if(schema.fields, [&](const Field& field) {
      return field.type.kind == TypeKind::kRow && name.starts_with(field.name + ".");
    });
    if (parent == schema.fields.end()) {
      throw Corrupt("{}: {} holds a column {:?} that schema {} lacks", manifest, file.file_name,
                    name, schema.id);
    }
    columns.partial.push_back(&*parent);
  }
  return columns;
}

struct LiveFile {
  std::shared_ptr<const DataFile> data;
  const std::vector<Value>* partition = nullptr;
  const ManifestListEntry* manifest = nullptr;
};

// Turns manifest entries into DataFiles, reusing the schemas, columns and folders that they share.
class FileResolver {
 public:
  FileResolver(const TableFolder& folder, const Schema& schema)
      : folder_(folder),
        schema_(schema),
        tracks_rows_(schema.BoolOption("row-tracking.enabled", false)) {}

  const std::vector<Value>& PartitionOf(const LocatedEntry& located) {
    return BucketOf(located).partition;
  }

  // For all the entries at once, before any is resolved, since each listing may be a round trip.
  void ListFolders(std::span<const LocatedEntry> entries) {
    std::set<Bucket*> ambiguous;
    for (const LocatedEntry& located : entries) {
      if (Bucket& bucket = BucketOf(located); bucket.folders.size() > 1) ambiguous.insert(&bucket);
    }
    const std::vector<Bucket*> buckets(ambiguous.begin(), ambiguous.end());
    ParallelFor(buckets.size(), [&](std::size_t i) {
      const std::vector<std::string> names =
          folder_.file_system().List(folder_.location().path + "/" + buckets[i]->folders.back());
      buckets[i]->names_in_last_folder.insert(names.begin(), names.end());
    });
  }

  // The memory of what the files share.
  std::size_t shared_bytes() const {
    std::size_t total = 0;
    for (const auto& [key, columns] : columns_)
      total += sizeof(FileColumns) + columns->whole.capacity() * sizeof(void*) +
               std::span(columns->with_keys).size_bytes();
    return total;
  }

  LiveFile Resolve(const LocatedEntry& located) {
    const DataFileMeta& meta = located.entry->file;
    const Bucket& bucket = BucketOf(located);
    auto& schema = schemas_[meta.schema_id];
    if (schema == nullptr) schema = folder_.ReadSchema(meta.schema_id)->schema;
    auto& columns = columns_[{meta.schema_id, meta.write_cols}];
    if (columns == nullptr) {
      columns = std::make_shared<const FileColumns>(ColumnsOf(meta, *schema, PathOf(located)));
    }
    auto file = std::make_shared<const DataFile>(
        DataFile{.file = folder_.FileAt(FolderOf(bucket, meta.file_name) + "/" + meta.file_name,
                                        meta.file_size, meta.external_path),
                 .name = meta.file_name,
                 .format = meta.file_name.substr(meta.file_name.rfind('.') + 1),
                 .rows = RowsOf(located),
                 .schema = schema,
                 .sequence_number = meta.max_sequence_number,
                 .entry = located.entry,
                 .columns = columns});
    return {std::move(file), &bucket.partition, located.manifest};
  }

 private:
  struct Bucket {
    std::vector<Value> partition;
    std::vector<std::string> folders;
    // The last of `folders` is pypaimon's older spelling, which in most tables does not exist.
    std::set<std::string> names_in_last_folder;
  };

  std::string PathOf(const LocatedEntry& located) const {
    return folder_.ManifestPath(located.manifest->file_name);
  }

  Bucket& BucketOf(const LocatedEntry& located) {
    const ManifestEntry& entry = *located.entry;
    const auto [found, is_new] = buckets_.try_emplace({entry.partition, entry.bucket});
    Bucket& bucket = found->second;
    if (!is_new) return bucket;
    bucket.partition = DecodePartition(schema_, entry.partition, PathOf(located));
    bucket.folders = BucketFolderSpellings(schema_, bucket.partition, entry.bucket);
    return bucket;
  }

  // Records the folder of each file that is `levels` partition folders below `parent`.
  void FindFiles(const std::string& parent, std::size_t levels) {
    const auto list = [&](const std::string& folder) {
      return folder_.file_system().List(folder_.location().path + "/" + folder);
    };
    for (const std::string& child : list(parent)) {
      if (levels > 0 && child.find('=') != std::string::npos) {
        FindFiles(parent + child + "/", levels - 1);
      } else if (levels == 0 && child.starts_with("bucket-")) {
        for (std::string& name : list(parent + child)) {
          folders_by_name_->emplace(std::move(name), parent + child);
        }
      }
    }
  }

  const std::string& FolderOf(const Bucket& bucket, const std::string& name) {
    if (!folders_by_name_) {
      folders_by_name_.emplace();
      if (!HasPredictableFolders(schema_)) {
        FindFiles(DataFolder(schema_), schema_.partition_keys.size());
      }
    }
    if (const auto found = folders_by_name_->find(name); found != folders_by_name_->end()) {
      return found->second;
    }
    return bucket.names_in_last_folder.contains(name) ? bucket.folders.back() : bucket.folders[0];
  }

  RowRange RowsOf(const LocatedEntry& located) {
    const DataFileMeta& meta = located.entry->file;
    if (meta.first_row_id) {
      const RowId first{*meta.first_row_id};
      return {first, first + meta.row_count};
    }
    if (schema_.BoolOption("data-evolution.enabled", false)) {
      throw Corrupt("{}: {} has no first row id", PathOf(located), meta.file_name);
    }
    if (tracks_rows_) {
      throw Unsupported(
          "{} stores its row ids as a column, as compaction does when a table has "
          "row-tracking.enabled without data-evolution.enabled; that is not supported",
          meta.file_name);
    }
    const RowRange rows{next_position_, next_position_ + meta.row_count};
    if (rows.end.value >= kRowIdLimit) throw Corrupt("{}: too many rows", PathOf(located));
    next_position_ = rows.end;
    return rows;
  }

  const TableFolder& folder_;
  const Schema& schema_;
  bool tracks_rows_;
  RowId next_position_;
  // Empty if folders can be told from partition values. Names of data files are unique.
  std::optional<std::map<std::string, std::string>> folders_by_name_;
  std::map<std::pair<std::string, int>, Bucket> buckets_;
  std::map<std::int64_t, std::shared_ptr<const Schema>> schemas_;
  std::map<std::pair<std::int64_t, std::optional<std::vector<std::string>>>,
           std::shared_ptr<const FileColumns>>
      columns_;
};

Error BadRange(const TableFolder& folder, const LiveFile& file, std::string_view problem) {
  return Corrupt("{}: {} holds row ids {} to {}, which {}",
                 folder.ManifestPath(file.manifest->file_name), file.data->name,
                 file.data->rows.begin.value, file.data->rows.end.value - 1, problem);
}

void Join(const TableFolder& folder, const LiveFile& file, FileGroup& group) {
  if (ComparePartitions(*file.partition, group.partition) != 0) {
    throw BadRange(folder, file, fmt::format("{} has in another partition", group.anchor->name));
  }
  group.files.push_back(file.data);
}

// Normal files make the groups. A dedicated file joins each group that it has rows of.
std::vector<FileGroup> GroupByRows(const TableFolder& folder, std::vector<LiveFile> files) {
  std::ranges::stable_sort(files, {}, [](const LiveFile& file) {
    return std::pair(file.data->entry->file.is_dedicated(), file.data->rows.begin);
  });
  std::vector<FileGroup> groups;
  for (const LiveFile& file : files) {
    const DataFile& data = *file.data;
    if (data.entry->file.is_dedicated()) {
      auto group = std::ranges::upper_bound(groups, data.rows.begin, {},
                                            [](const FileGroup& g) { return g.rows.end; });
      for (RowId next = data.rows.begin; next < data.rows.end; next = (group++)->rows.end) {
        if (group == groups.end() || !group->rows.Contains(next)) {
          throw BadRange(folder, file, "are not all in a normal data file");
        }
        Join(folder, file, *group);
      }
      continue;
    }
    if (groups.empty() || groups.back().rows.end <= data.rows.begin) {
      groups.push_back({data.rows, *file.partition, {}, &data});
    }
    FileGroup& group = groups.back();
    if (group.rows != data.rows) {
      throw BadRange(folder, file, fmt::format("partly overlap those of {}", group.anchor->name));
    }
    Join(folder, file, group);
    if (std::tie(data.sequence_number, data.name) <
        std::tie(group.anchor->sequence_number, group.anchor->name)) {
      group.anchor = &data;
    }
  }
  for (FileGroup& group : groups) {
    std::ranges::stable_sort(group.files, std::greater(), &DataFile::sequence_number);
  }
  return groups;
}

// A list whose size is not recorded could have lost whole blocks, and with them their rows.
void CheckNothingLost(const TableFolder& folder, const SnapshotMeta& snapshot,
                      const std::vector<LiveFile>& files, std::int64_t hidden_rows) {
  if (snapshot.base_manifest_list_size && snapshot.delta_manifest_list_size) return;
  Int128 records = hidden_rows;
  for (const LiveFile& file : files) records += file.data->rows.size();
  if (snapshot.total_record_count && records != *snapshot.total_record_count) {
    throw Corrupt("{} and {} lead to files of {} records, but snapshot-{} counts {}",
                  folder.ManifestPath(snapshot.base_manifest_list), snapshot.delta_manifest_list,
                  records, snapshot.id, *snapshot.total_record_count);
  }
}

// Adds the files of `entries`, whose rows follow those that `live` has.
void AddFiles(const TableFolder& folder, FileResolver& resolver,
              std::span<const LocatedEntry> entries, const SnapshotMeta* whole_of, LiveFiles& live,
              Context& context) {
  resolver.ListFolders(entries);
  std::vector<LiveFile> files;
  files.reserve(entries.size());
  for (const LocatedEntry& located : entries) {
    context.CheckCancelled();
    if (located.entry->kind == EntryKind::kDelete) {
      throw Corrupt("{}: it deletes {}, which no manifest adds",
                    folder.ManifestPath(located.manifest->file_name),
                    located.entry->file.file_name);
    }
    if (located.entry->file.row_count == 0) continue;
    const DataFile& file = *files.emplace_back(resolver.Resolve(located)).data;
    constexpr std::size_t kAllocationsBytes = 160;
    live.bytes += sizeof(file) + sizeof(FileGroup) + file.file.path().size() + file.name.size() +
                  files.back().partition->size() * sizeof(Value) + kAllocationsBytes;
  }
  if (whole_of != nullptr) CheckNothingLost(folder, *whole_of, files, live.hidden_rows);
  live.bytes += resolver.shared_bytes();
  std::ranges::move(GroupByRows(folder, std::move(files)), std::back_inserter(live.groups));
}

CacheOwner IdOf(std::span<const ManifestListEntry> manifests) {
  CacheOwner id;
  for (const ManifestListEntry& manifest : manifests) id = id.With(manifest.file_name);
  return id;
}

bool DeleteFiles(std::span<const ManifestListEntry> manifests) {
  return std::ranges::any_of(manifests, [](const auto& one) { return one.num_deleted_files > 0; });
}

// `previous` and the files of the later manifests, if all that those do is to add rows after its.
std::optional<LiveFiles> Extend(const TableFolder& folder, const LiveFiles& previous,
                                std::span<const ManifestListEntry> manifests, const Schema& schema,
                                Context& context) {
  if (previous.groups.empty() || previous.manifest_count > manifests.size() ||
      IdOf(manifests.first(previous.manifest_count)) != previous.manifests_id) {
    return std::nullopt;
  }
  const auto later = manifests.subspan(previous.manifest_count);
  if (DeleteFiles(later)) return std::nullopt;
  std::size_t bytes = previous.bytes;
  const std::vector<LocatedEntry> added = MergeEntries(folder, later, context, &bytes);
  const bool only_appends = std::ranges::all_of(added, [&](const LocatedEntry& located) {
    return located.entry->kind == EntryKind::kAdd &&
           located.entry->file.first_row_id >= previous.groups.back().rows.end.value;
  });
  if (!only_appends) return std::nullopt;
  LiveFiles live{.bytes = bytes};
  live.groups.reserve(previous.groups.size() + added.size());
  live.groups = previous.groups;
  FileResolver resolver(folder, schema);
  AddFiles(folder, resolver, added, nullptr, live, context);
  return live;
}

}  // namespace

LiveFiles LoadLiveFiles(const TableFolder& folder, const SnapshotMeta& snapshot,
                        const Schema& schema, const LiveFiles* previous, Context& context) {
  const std::vector<ManifestListEntry> manifests = ListManifests(folder, snapshot, context);
  const bool has_key = !schema.primary_keys.empty();
  std::optional<LiveFiles> extended;
  if (previous != nullptr && !has_key && snapshot.base_manifest_list_size &&
      snapshot.delta_manifest_list_size) {
    extended = Extend(folder, *previous, manifests, schema, context);
  }
  LiveFiles live = extended ? std::move(*extended) : LiveFiles();
  if (!extended) {
    std::vector<LocatedEntry> entries = MergeEntries(folder, manifests, context, &live.bytes);
    if (has_key) live.hidden_rows = ArrangeKeyedFiles(schema, entries);
    FileResolver resolver(folder, schema);
    AddFiles(folder, resolver, entries, &snapshot, live, context);
  }
  live.manifest_count = manifests.size();
  live.manifests_id = IdOf(manifests);
  std::int64_t rows = 0;
  for (const FileGroup& group : live.groups) rows += group.rows.size();
  live.some_were_removed = has_key || rows != snapshot.next_row_id || DeleteFiles(manifests);
  return live;
}

LiveFiles LoadSelectedFiles(const TableFolder& folder, const ManifestSelection& selection,
                            const Schema& schema, Context& context) {
  LiveFiles live{.some_were_removed = true};
  std::vector<LocatedEntry> entries =
      MergeEntries(folder, selection.manifests(), context, &live.bytes);
  FileResolver resolver(folder, schema);
  std::erase_if(entries, [&](const LocatedEntry& located) {
    return !selection.IsComplete(resolver.PartitionOf(located));
  });
  AddFiles(folder, resolver, entries, nullptr, live, context);
  return live;
}

}  // namespace lakesift
