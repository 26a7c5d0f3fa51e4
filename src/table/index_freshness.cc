#include "table/index_freshness.h"

#include <algorithm>
#include <optional>
#include <string>

#include "base/log.h"
#include "base/text.h"
#include "format/partition.h"
#include "io/thread_pool.h"
#include "table/column_sources.h"
#include "table/index_history.h"
#include "table/indexed_files.h"
#include "table/updated_rows.h"
#include "table/vector_options.h"
#include "text/text_options.h"

namespace lakesift {
namespace {

// Why no reader could use the entry, whatever the rows hold; else empty.
std::string WhyUnreadable(const IndexEntry& entry) {
  const GlobalIndexMeta& index = *entry.global_index;
  const std::string& kind = entry.index_type;
  const std::string meta = index.index_meta.value_or("");
  if (index.extra_field_ids && !index.extra_field_ids->empty()) return "it covers several columns";
  if (kind == kTextIndexKind) return "";  // The file has its own options.
  if (!IsVectorIndexKind(kind)) {
    return meta.empty() ? "it has no key metadata, as in an obsolete format" : "";
  }
  if (IsVindexKind(kind)) {
    const bool is_object = Trim(meta).starts_with('{') && Trim(meta).ends_with('}');
    return is_object ? "" : "its metadata is of an unknown layout, as in a centroid-routed index";
  }
  return fmt::format("its kind, {}, is unknown", kind);
}

// An entry indexes one partition, so it lacks the rows of any other that lie in its range.
bool SpansOtherPartitions(const TableSnapshot& snapshot, const IndexEntry& entry) {
  if (snapshot.schema().partition_keys.empty()) return false;
  const std::vector<Value> own =
      DecodePartition(snapshot.schema(), entry.partition,
                      snapshot.folder().ManifestPath(*snapshot.meta()->index_manifest));
  return std::ranges::any_of(
      snapshot.GroupsIn(entry.global_index->rows),
      [&](const FileGroup& group) { return ComparePartitions(group.partition, own) != 0; });
}

// The id of the schema that gave the field its present type, if it has ever had another.
std::optional<std::int64_t> RetypedIn(const TableSnapshot& snapshot, const Field& field) {
  for (std::int64_t id = snapshot.schema().id; id > 0; --id) {
    const auto before = snapshot.folder().ReadSchema(id - 1);
    const Field* earlier = before->schema->FindById(field.id);
    if (earlier == nullptr) break;
    if (!earlier->type.SameValues(field.type)) return id;
  }
  return std::nullopt;
}

std::string RetypedReason(const Field& field, std::int64_t schema_id) {
  return fmt::format("stale: column \"{}\" became {} in schema {}", field.name,
                     field.type.ToString(), schema_id);
}

class FreshnessChecker {
 public:
  FreshnessChecker(const TableSnapshot& snapshot, const Field& field)
      : snapshot_(snapshot),
        field_(field),
        history_(snapshot),
        retyped_in_(RetypedIn(snapshot, field)) {}

  // Sets the index's `fresh_rows` and `set_aside_reason`.
  void CheckFreshness(const IndexEntry& entry, IndexFile& index) {
    index.set_aside_reason = WhyUnreadable(entry);
    if (!index.set_aside_reason.empty()) return;
    if (SpansOtherPartitions(snapshot_, entry)) {
      index.set_aside_reason = "its range spans several partitions";
      return;
    }
    const auto built_from = DecodeIndexSource(entry.global_index->source_meta.value_or(""));
    const std::span<const ColumnSource> sources = snapshot_.SourcesIn(field_, index.rows);
    if (retyped_in_ && !HasPresentType(entry, built_from, sources)) {
      index.set_aside_reason = RetypedReason(field_, *retyped_in_);
      return;
    }
    std::int64_t stale_rows = 0;
    const auto is_fresh = [&](const ColumnSource& source) {
      return IsFreshFor(entry, built_from, source);
    };
    for (const ColumnSource& source : sources) {
      const RowRange rows = source.rows.Intersect(index.rows);
      if (is_fresh(source)) {
        index.fresh_rows.Add(rows);
        continue;
      }
      Context context;
      const RowSet stale = RowsChangedSince(snapshot_, source, is_fresh, context).Within(rows);
      index.fresh_rows |= RowSet(rows) - stale;
      stale_rows += stale.size();
    }
    if (stale_rows > 0) {
      index.set_aside_reason = fmt::format(
          "stale: column \"{}\" was rewritten in {} of its rows, and the index is not provably "
          "newer",
          field_.name, WithCommas(stale_rows));
    }
  }

 private:
  // Whether the values are those of the commit that added the rows. Compaction keeps the lowest
  // sequence number of its inputs.
  bool IsOriginal(const ColumnSource& source) const {
    const std::int64_t written = SequenceNumberOf(source);
    return std::ranges::all_of(snapshot_.GroupsIn(source.rows)[0].files, [&](const auto& file) {
      return written <= file->entry->file.min_sequence_number;
    });
  }

  bool IsFreshFor(const IndexEntry& entry, const std::optional<IndexSource>& built_from,
                  const ColumnSource& source) {
    if (source.file == nullptr) return true;
    if (built_from) return SequenceNumberOf(source) <= built_from->snapshot_id;
    return IsOriginal(source) || history_.CommittedAfter(entry, SequenceNumberOf(source));
  }

  bool HasPresentType(const IndexEntry& entry, const std::optional<IndexSource>& built_from,
                      std::span<const ColumnSource> sources) {
    if (built_from && built_from->schema_id) return built_from->schema_id >= retyped_in_;
    if (built_from && history_.SchemaOf(built_from->snapshot_id) >= retyped_in_) return true;
    if (const auto schema_id = history_.SchemaAtCommit(entry)) return schema_id >= retyped_in_;
    // An index is newer than the rows that it covers.
    return std::ranges::any_of(sources, [&](const ColumnSource& source) {
      return source.file != nullptr && source.file->entry->file.file_source == 0 &&
             source.file->schema->id >= retyped_in_ && IsOriginal(source);
    });
  }

  const TableSnapshot& snapshot_;
  const Field& field_;
  IndexHistory history_;
  std::optional<std::int64_t> retyped_in_;
};

IndexFile Describe(const IndexEntry& entry, File file, RowRange rows) {
  return {.file = std::move(file),
          .kind = entry.index_type,
          .rows = rows,
          .row_count = entry.row_count,
          .meta = entry.global_index->index_meta.value_or(""),
          .name = entry.file_name};
}

std::vector<IndexFile> IndexesOfRanges(const TableSnapshot& snapshot, const Field& field,
                                       std::span<const IndexEntry* const> entries) {
  std::vector<IndexFile> indexes;
  FreshnessChecker checker(snapshot, field);
  for (const IndexEntry* entry : entries) {
    indexes.push_back(
        Describe(*entry, snapshot.folder().IndexFileOf(*entry), entry->global_index->rows));
    checker.CheckFreshness(*entry, indexes.back());
  }
  return indexes;
}

// For a primary-key table. Its files never change, so only a new type can outdate their index.
std::vector<IndexFile> IndexesOfFiles(const TableSnapshot& snapshot, const Field& field,
                                      std::span<const IndexEntry* const> entries) {
  const IndexedFiles files(snapshot);
  const std::optional<std::int64_t> retyped_in = RetypedIn(snapshot, field);
  const auto describe = [&](const IndexEntry& entry) -> std::optional<IndexFile> {
    const std::optional<IndexedFiles::Place> place = files.Find(entry);
    // For files without a live vector, Java lists an empty index file.
    if (!place || entry.row_count == 0) return std::nullopt;
    IndexFile index = Describe(entry, snapshot.IndexFileOf(entry, *place->in_bucket), place->rows);
    std::string& reason = index.set_aside_reason;
    reason = place->rows.empty() ? place->set_aside_reason : WhyUnreadable(entry);
    // An index is newer than each of its files.
    if (reason.empty() && retyped_in &&
        std::ranges::none_of(snapshot.GroupsIn(index.rows), [&](const FileGroup& group) {
          return group.anchor->schema->id >= retyped_in;
        })) {
      reason = RetypedReason(field, *retyped_in);
    }
    if (reason.empty()) index.fresh_rows.Add(index.rows);
    return index;
  };
  // Finding a file in its bucket's folder is a round trip.
  std::vector<std::optional<IndexFile>> described(entries.size());
  ParallelFor(entries.size(), [&](std::size_t i) { described[i] = describe(*entries[i]); });
  std::vector<IndexFile> indexes;
  for (std::optional<IndexFile>& index : described) {
    if (index) indexes.push_back(std::move(*index));
  }
  return indexes;
}

struct GivenWarning {
  static constexpr bool kProtected = true;

  static std::size_t bytes() { return 0; }
};

}  // namespace

void WarnOfSetAside(const TableSnapshot& snapshot, const Field& field,
                    std::span<const std::string> notes) {
  if (notes.empty()) return;
  const std::string text = fmt::format(
      "column \"{}\" of the table at {} has an index that is set aside, so searches may be slow: "
      "{}{}",
      field.name, snapshot.location().path, notes[0],
      notes.size() > 1 ? fmt::format(" (and {} more)", WithCommas(std::ssize(notes) - 1)) : "");
  Cache::Global().GetOrLoad<GivenWarning>({CacheOwner().With(text)}, [&] {
    LogWarning(text);
    return GivenWarning();
  });
}

std::vector<IndexFile> FindIndexes(const TableSnapshot& snapshot, const Field& field) {
  std::vector<const IndexEntry*> entries;
  for (const IndexEntry& entry : snapshot.index_entries()) {
    if (entry.global_index && entry.global_index->field_id == field.id) entries.push_back(&entry);
  }
  if (entries.empty()) return {};
  std::vector<IndexFile> indexes = snapshot.schema().primary_keys.empty()
                                       ? IndexesOfRanges(snapshot, field, entries)
                                       : IndexesOfFiles(snapshot, field, entries);
  std::ranges::stable_sort(indexes, {}, [](const IndexFile& index) { return index.rows.begin; });
  return indexes;
}

}  // namespace lakesift
