#include "table/table_snapshot.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "format/manifest.h"
#include "format/partition.h"
#include "io/thread_pool.h"
#include "table/column_sources.h"
#include "table/expiry.h"
#include "table/file_groups.h"
#include "table/index_freshness.h"
#include "table/manifest_set.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

std::size_t HeapBytes(const ColumnSource& source) {
  std::size_t total = std::span(source.stored_parents).size_bytes();
  for (const Value* bound : {&source.stats.min, &source.stats.max}) {
    if (const auto* text = std::get_if<std::string>(bound)) total += text->capacity();
  }
  return total;
}

std::size_t HeapBytes(const IndexFile& index) {
  return index.file.path().size() + index.meta.size() + index.fresh_rows.bytes() +
         index.set_aside_reason.size() + index.name.size();
}

// If they are few and small. A search would else ask for them only once its filter is done.
void PrefetchDeletionVectors(const TableFolder& folder, std::span<const IndexEntry> entries,
                             Context& context) {
  std::vector<File> files;
  std::int64_t cost = 0;
  for (const IndexEntry& entry : entries) {
    if (!entry.deletion_vectors) continue;
    cost += kRequestCostBytes + std::clamp<std::int64_t>(entry.file_size, 0, kRoundTripCostBytes);
    if (cost > kRoundTripCostBytes) return;
    files.push_back(folder.IndexFileOf(entry));
  }
  ParallelFor(files.size(),
              [&](std::size_t i) { files[i].Open(context).ReadAhead(0, files[i].size()); });
}

// Data files and indexes may each need any of them, and would ask for one after another.
void PrefetchSchemas(const TableFolder& folder, std::int64_t newest_id) {
  constexpr std::int64_t kMost = 64;
  ParallelFor(std::min(newest_id, kMost), [&](std::size_t i) {
    folder.ReadSchema(newest_id - 1 - static_cast<std::int64_t>(i));
  });
}

// The items whose rows overlap `rows`. Theirs are ascending and disjoint.
template <typename T>
std::span<const T> Overlapping(std::span<const T> items, RowRange rows) {
  if (rows.empty()) return {};
  return {std::ranges::partition_point(items, [&](const T& t) { return t.rows.end <= rows.begin; }),
          std::ranges::partition_point(items, [&](const T& t) { return t.rows.begin < rows.end; })};
}

std::shared_ptr<const std::vector<IndexEntry>> IndexEntriesUnlessExpired(
    const TableFolder& folder, const SnapshotMeta& snapshot, Context& context) {
  try {
    return ReadIndexEntries(folder, snapshot, context);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt || !ExpiryOf(folder, snapshot)) throw;
    return std::make_shared<const std::vector<IndexEntry>>();
  }
}

// Nothing records an index manifest's size, so one that was cut off after its header reads as
// empty. Java writes empty ones too, but never to delete rows or to forget a live file's deletions.
void CheckRightlyEmpty(const TableSnapshot& snapshot, Context& context) {
  const TableFolder& folder = snapshot.folder();
  const SnapshotMeta& current = *snapshot.meta();
  const std::int64_t id = folder.FirstSnapshotWhere(current.id, [&](const SnapshotMeta& meta) {
    return meta.index_manifest == current.index_manifest;
  });
  const std::optional<SnapshotFile> first = folder.FindSnapshot(id);
  const SnapshotMeta& writer = first ? first->meta : current;
  // Only in an append table are the files' sequence numbers the ids of snapshots.
  bool lost = snapshot.schema().primary_keys.empty() && writer.commit_kind == "OVERWRITE" &&
              writer.delta_record_count == 0 &&
              std::ranges::any_of(
                  snapshot.groups(),
                  [&](const FileGroup& group) { return group.anchor->sequence_number < id; }) &&
              std::ranges::none_of(snapshot.groups(), [&](const FileGroup& group) {
                return group.files[0]->sequence_number == id;
              });
  if (const std::optional<SnapshotFile> before = folder.FindSnapshot(id - 1)) {
    std::set<std::string_view> anchors;
    for (const FileGroup& group : snapshot.groups()) anchors.insert(group.anchor->name);
    const auto entries = IndexEntriesUnlessExpired(folder, before->meta, context);
    for (const IndexEntry& entry : *entries) {
      if (!entry.deletion_vectors) continue;
      for (const DeletionVectorMeta& vector : *entry.deletion_vectors) {
        lost = lost || anchors.contains(vector.data_file_name);
      }
    }
  }
  if (lost) {
    throw Corrupt("{}: it is empty, but the table has deleted rows",
                  folder.ManifestPath(*current.index_manifest));
  }
}

}  // namespace

TableSnapshot::TableSnapshot(TableFolder folder, std::optional<SnapshotMeta> meta,
                             std::shared_ptr<const Schema> schema, CacheOwner cache_owner,
                             Context& context, const SnapshotLoading& loading)
    : folder_(std::move(folder)),
      meta_(std::move(meta)),
      schema_(std::move(schema)),
      cache_owner_(lease_.Bind(cache_owner)),
      on_growth_(loading.on_growth),
      index_entries_(std::make_shared<const std::vector<IndexEntry>>()),
      columns_(StatesFor(schema_->fields)) {
  if (!meta_) return;
  const TableSnapshot* previous = loading.previous;
  const bool extends = previous != nullptr && previous->schema_ == schema_ &&
                       previous->folder_.stamp() == folder_.stamp();
  const bool is_remote = folder_.file_system().is_remote();
  folder_.file_system().Overlap({
      [&] {
        files_ = loading.selection != nullptr
                     ? LoadSelectedFiles(folder_, *loading.selection, *schema_, context)
                     : LoadLiveFiles(folder_, *meta_, *schema_,
                                     extends ? &previous->files_ : nullptr, context);
      },
      [&] {
        index_entries_ = ReadIndexEntries(folder_, *meta_, context);
        if (!is_remote || !loading.prefetch) return;
        TryToPrefetch([&] {
          RunTogether({[&] { loading.prefetch(folder_, *schema_, *index_entries_); },
                       [&] {
                         if (!extends && !schema_->BoolOption("index-file-in-data-file-dir", false))
                           PrefetchDeletionVectors(folder_, *index_entries_, context);
                       }});
        });
      },
      [&] {
        if (is_remote && !extends) TryToPrefetch([&] { PrefetchSchemas(folder_, schema_->id); });
      },
  });
  for (const FileGroup& group : groups()) stored_rows_.Add(group.rows);
  AttachDeletionVectors();
  if (meta_->index_manifest && index_entries_->empty() &&
      schema_->BoolOption("deletion-vectors.enabled", false)) {
    CheckRightlyEmpty(*this, context);
  }
}

TableSnapshot::~TableSnapshot() = default;

TableSnapshot::ColumnState::~ColumnState() {
  delete sources.load();
  delete indexes.load();
}

std::vector<TableSnapshot::ColumnState> TableSnapshot::StatesFor(std::span<const Field> fields) {
  std::vector<ColumnState> states(fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].type.kind == TypeKind::kRow)
      states[i].children = StatesFor(fields[i].type.children);
  }
  return states;
}

std::size_t TableSnapshot::bytes() const {
  std::size_t total =
      sizeof(*this) + files_.bytes + stored_rows_.bytes() + columns_.size() * sizeof(ColumnState);
  for (const DeletionVector& vector : deletion_vectors_)
    total += sizeof(vector) + vector.file.bytes();
  return total;
}

template <typename T, typename Make>
const std::vector<T>& TableSnapshot::MadeOnce(std::atomic<const std::vector<T>*>& slot,
                                              const Make& make) const {
  const std::vector<T>* current = slot.load(std::memory_order_acquire);
  if (current != nullptr) return *current;
  auto made = std::make_unique<const std::vector<T>>(make());
  if (!slot.compare_exchange_strong(current, made.get())) return *current;
  current = made.release();
  std::size_t bytes = current->capacity() * sizeof(T);
  for (const T& item : *current) bytes += HeapBytes(item);
  if (on_growth_) on_growth_(bytes);
  return *current;
}

void TableSnapshot::AttachDeletionVectors() {
  std::unordered_map<std::string_view, const FileGroup*> group_of_file;
  std::set<const FileGroup*> attached;
  struct Listed {
    const IndexEntry* entry;
    const FileGroup* group;
    const DeletionVectorMeta* vector;
  };
  std::vector<Listed> listed;
  for (const IndexEntry& entry : *index_entries_) {
    if (!entry.deletion_vectors) continue;
    if (group_of_file.empty()) {
      for (const FileGroup& group : groups()) {
        for (const auto& file : group.files) group_of_file[file->name] = &group;
      }
    }
    for (const DeletionVectorMeta& vector : *entry.deletion_vectors) {
      const auto bad = [&](std::string_view problem) {
        return Corrupt("{}: the deletion vector of {:?} {}",
                       folder_.ManifestPath(*meta_->index_manifest), vector.data_file_name,
                       problem);
      };
      const auto found = group_of_file.find(vector.data_file_name);
      if (found == group_of_file.end()) {
        // pypaimon's overwrites leave such vectors behind.
        if (files_.some_were_removed) continue;
        throw bad("belongs to no data file");
      }
      const FileGroup& group = *found->second;
      if (group.anchor->name != vector.data_file_name) {
        throw bad(fmt::format("should be filed under {}, which is older", group.anchor->name));
      }
      if (!attached.insert(&group).second) throw bad("is not its only one");
      if (vector.cardinality > group.rows.size()) throw bad("has more rows than the file");
      listed.push_back({&entry, &group, &vector});
    }
  }
  // Finding a file in its bucket's folder is a round trip.
  std::vector<std::optional<File>> files(listed.size());
  ParallelFor(listed.size(),
              [&](std::size_t i) { files[i] = IndexFileOf(*listed[i].entry, *listed[i].group); });
  for (std::size_t i = 0; i < listed.size(); ++i)
    deletion_vectors_.push_back({listed[i].group->rows, files[i].value(), listed[i].vector});
  std::ranges::sort(deletion_vectors_, {}, &DeletionVector::rows);
}

File TableSnapshot::IndexFileOf(const IndexEntry& entry, const FileGroup& group) const {
  if (!entry.external_path && schema_->BoolOption("index-file-in-data-file-dir", false)) {
    std::vector<std::string> buckets =
        BucketFolderSpellings(*schema_, group.partition, entry.bucket);
    const std::string root = folder_.location().path + "/";
    if (const std::string& anchor = group.anchor->file.path(); anchor.starts_with(root)) {
      buckets.push_back(anchor.substr(root.size(), anchor.rfind('/') - root.size()));
    }
    for (const std::string& bucket : buckets) {
      File file = folder_.FileAt(bucket + "/" + entry.file_name, entry.file_size);
      if (folder_.file_system().Stat(file.path())) return file;
    }
  }
  return folder_.IndexFileOf(entry);
}

TableSnapshot::ColumnState& TableSnapshot::StateOf(const Field& field) const {
  std::span<const Field> fields = schema_->fields;
  std::span<ColumnState> states = columns_;
  const auto position_of = [&](int id) {
    const std::size_t position = std::ranges::find(fields, id, &Field::id) - fields.begin();
    LAKESIFT_CHECK(position < states.size());
    return position;
  };
  for (const int parent : field.parents) {
    const std::size_t position = position_of(parent);
    fields = fields[position].type.children;
    states = states[position].children;
  }
  return states[position_of(field.id)];
}

std::span<const ColumnSource> TableSnapshot::SourcesOf(const Field& field) const {
  return MadeOnce(StateOf(field).sources, [&] {
    return FindColumnSources(groups(), *schema_, FindColumn(*schema_, IdPath(field)).value());
  });
}

ColumnSource TableSnapshot::SourceAt(const Field& field, RowId row) const {
  const auto group = std::ranges::upper_bound(groups(), row, {},
                                              [](const FileGroup& one) { return one.rows.end; });
  LAKESIFT_CHECK(group != groups().end() && group->rows.Contains(row));
  return FindColumnSource(*group, *schema_, field, row);
}

std::span<const IndexFile> TableSnapshot::IndexesOf(const Field& field) const {
  if (field.id == kRowIdFieldId || !field.parents.empty()) return {};
  return MadeOnce(StateOf(field).indexes,
                  [&] { return FindIndexes(*this, *schema_->FindById(field.id)); });
}

std::span<const ColumnSource> TableSnapshot::SourcesIn(const Field& field, RowRange rows) const {
  return Overlapping(SourcesOf(field), rows);
}

std::span<const FileGroup> TableSnapshot::GroupsIn(RowRange rows) const {
  return Overlapping(groups(), rows);
}

}  // namespace lakesift
