#include "write/next_index_manifest.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "base/row_ranges.h"
#include "base/text.h"
#include "format/deletion_vector.h"
#include "format/partition.h"
#include "table/companion_files.h"
#include "write/next_manifests.h"

namespace lakesift {
namespace {

constexpr std::int64_t kDefaultDeletionFileBytes = 2 << 20;  // Paimon's.

// The file under which a group of the next snapshot has its deletion vector.
struct Anchor {
  RowRange rows;
  const ManifestEntry* entry = nullptr;
  bool is_new = false;  // Whether it was not the anchor of these rows before.

  const std::string& name() const { return entry->file.file_name; }
};

// Ascending.
std::vector<Anchor> NextAnchors(const TableSnapshot& latest, const Changes& changes,
                                std::span<const ManifestEntry> added) {
  const std::set<std::string_view> removed(changes.removed_files.begin(),
                                           changes.removed_files.end());
  std::vector<Anchor> anchors;
  for (const FileGroup& group : latest.groups()) {
    for (const auto& file : group.files) {
      if (!file->entry->file.is_dedicated() && !removed.contains(file->name))
        anchors.push_back({group.rows, file->entry.get(), file.get() != group.anchor});
    }
  }
  for (const ManifestEntry& entry : added) {
    const RowId first{entry.file.first_row_id.value()};
    if (!entry.file.is_dedicated())
      anchors.push_back({{first, first + entry.file.row_count}, &entry, true});
  }
  std::ranges::sort(anchors, {}, [](const Anchor& anchor) {
    return std::tie(anchor.rows, anchor.entry->file.max_sequence_number, anchor.name());
  });
  anchors.erase(std::ranges::unique(anchors, {}, &Anchor::rows).begin(), anchors.end());
  LAKESIFT_CHECK(std::ranges::adjacent_find(anchors, [](const Anchor& a, const Anchor& b) {
                   return a.rows.end > b.rows.begin;
                 }) == anchors.end());
  return anchors;
}

const std::string& PartitionAt(std::span<const Anchor> anchors, RowRange rows) {
  const auto found = std::ranges::upper_bound(anchors, rows.begin, {},
                                              [](const Anchor& anchor) { return anchor.rows.end; });
  if (found == anchors.end() || found->rows.begin >= rows.end)
    throw Conflict("another commit has removed rows while they were being indexed");
  return found->entry->partition;
}

struct VectorToWrite {
  const Anchor* anchor = nullptr;
  DeletionVectorMeta meta;
};

// Writes one index file with the first of `vectors`, until it is full or the partition changes. Its
// entry has a row for each.
IndexEntry WriteDeletionFile(const Schema& schema, std::span<const VectorToWrite> vectors,
                             const RowSet& deleted, NewFiles& files) {
  const std::int64_t target =
      schema.ByteSizeOption("deletion-vector.index-file.target-size", kDefaultDeletionFileBytes);
  const bool bitmap64 = schema.BoolOption("deletion-vectors.bitmap64", false);
  const ManifestEntry& first = *vectors[0].anchor->entry;
  std::string bytes;
  std::vector<DeletionVectorMeta> metas;
  for (const auto& [anchor, meta] : vectors) {
    if (anchor->entry->partition != first.partition) break;
    metas.push_back(meta);
    AppendDeletionVector(bytes, deleted.Within(anchor->rows), anchor->rows, bitmap64, metas.back());
    if (std::ssize(bytes) >= target) break;
  }
  const std::string name = fmt::format("index-{}-0", NewUuid());
  const std::string folder =
      schema.BoolOption("index-file-in-data-file-dir", false)
          ? BucketFolder(schema, DecodePartition(schema, first.partition, first.file.file_name))
          : "index";
  files.Write(folder + "/" + name, bytes);
  return {.partition = first.partition,
          .bucket = first.bucket,
          .index_type = std::string(kDeletionVectorsType),
          .file_name = name,
          .file_size = std::ssize(bytes),
          .row_count = std::ssize(metas),
          .deletion_vectors = metas};
}

// A data file has one vector. So an index file is replaced if one of its vectors changes or loses
// its data file, and its other vectors move to the new files.
void UpdateDeletionVectors(const TableSnapshot& latest, const Changes& changes,
                           std::span<const Anchor> anchors, std::vector<IndexEntry>& entries,
                           NewFiles& files, Context& context) {
  std::unordered_map<std::string_view, const Anchor*> by_name;
  std::map<const Anchor*, DeletionVectorMeta> to_write;
  const RowSet changed = changes.deleted_rows | changes.undeleted_rows;
  for (const Anchor& anchor : anchors) {
    by_name[anchor.name()] = &anchor;
    if (anchor.is_new || changed.Intersects(anchor.rows)) to_write[&anchor] = {anchor.name()};
  }
  const auto is_outdated = [&](const DeletionVectorMeta& vector) {
    const auto found = by_name.find(vector.data_file_name);
    return found == by_name.end() || to_write.contains(found->second);
  };
  std::erase_if(entries, [&](const IndexEntry& entry) {
    if (!entry.deletion_vectors || std::ranges::none_of(*entry.deletion_vectors, is_outdated))
      return false;
    for (const DeletionVectorMeta& vector : *entry.deletion_vectors) {
      if (const auto found = by_name.find(vector.data_file_name); found != by_name.end())
        to_write[found->second] = vector;
    }
    return true;
  });

  std::vector<RowRange> ranges;
  for (const auto& [anchor, meta] : to_write) AppendRange(ranges, anchor->rows);
  const RowSet deleted =
      (latest.DeletedRows(RowsOfRanges(ranges), context) - changes.undeleted_rows) |
      changes.deleted_rows;
  std::vector<VectorToWrite> vectors;
  for (auto& [anchor, meta] : to_write) {
    if (deleted.Intersects(anchor->rows)) vectors.push_back({anchor, std::move(meta)});
  }
  std::ranges::stable_sort(vectors, {}, [](const VectorToWrite& vector) -> const std::string& {
    return vector.anchor->entry->partition;
  });
  for (std::span left(vectors); !left.empty(); left = left.subspan(entries.back().row_count))
    entries.push_back(WriteDeletionFile(latest.schema(), left, deleted, files));
}

void UpdateIndexes(const TableSnapshot& base, const TableSnapshot& latest, const Changes& changes,
                   std::span<const Anchor> anchors, std::vector<IndexEntry>& entries) {
  const std::set<std::string_view> removed(changes.removed_indexes.begin(),
                                           changes.removed_indexes.end());
  const std::set<std::string_view> confirmed(changes.confirmed_indexes.begin(),
                                             changes.confirmed_indexes.end());
  const std::int64_t next_id = latest.id().value_or(0) + 1;
  std::erase_if(entries,
                [&](const IndexEntry& entry) { return removed.contains(entry.file_name); });
  for (IndexEntry& entry : entries) {
    if (confirmed.contains(entry.file_name))
      entry.global_index.value().source_meta = EncodeIndexSource(next_id);
  }
  const RowId first_new_row = NextRowId(latest);
  for (const NewIndexFile& index : changes.added_indexes) {
    const bool is_staged =
        index.rows.begin >= first_new_row || changes.operation == Operation::kRestore;
    const std::int64_t source = is_staged ? next_id : base.id().value();
    entries.push_back({.partition = PartitionAt(anchors, index.rows),
                       .index_type = index.kind,
                       .file_name = index.name,
                       .file_size = index.size,
                       .row_count = index.row_count,
                       .global_index = GlobalIndexMeta{.rows = index.rows,
                                                       .field_id = index.field_id,
                                                       .index_meta = index.meta,
                                                       .source_meta = EncodeIndexSource(source)}});
  }
  for (const NewCompanionFile& companion : changes.added_companions) {
    entries.push_back({.partition = PartitionAt(anchors, companion.span),
                       .index_type = std::string(kCompanionType),
                       .file_name = companion.name,
                       .file_size = companion.size,
                       .row_count = companion.row_count});
  }
}

}  // namespace

std::optional<std::string> WriteIndexManifest(const TableSnapshot& base,
                                              const TableSnapshot& latest, const Changes& changes,
                                              std::span<const ManifestEntry> added, NewFiles& files,
                                              Context& context) {
  const bool may_change_vectors = !changes.deleted_rows.empty() ||
                                  !changes.undeleted_rows.empty() || !changes.removed_files.empty();
  if (!may_change_vectors && !changes.ChangesIndexes() && changes.confirmed_indexes.empty())
    return latest.meta() ? latest.meta()->index_manifest : std::nullopt;
  const std::vector<Anchor> anchors = NextAnchors(latest, changes, added);
  std::vector<IndexEntry> entries = latest.index_entries();
  UpdateIndexes(base, latest, changes, anchors, entries);
  if (may_change_vectors) UpdateDeletionVectors(latest, changes, anchors, entries, files, context);
  if (entries.empty()) return std::nullopt;
  std::string name = fmt::format("index-manifest-{}-0", NewUuid());
  WriteMetadata(latest, name, EncodeIndexManifest(entries), File::kUnknownSize, files);
  return name;
}

}  // namespace lakesift
