// One version of a table: its schema and live files, decoded from metadata alone.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/ids.h"
#include "base/row_set.h"
#include "format/snapshot_json.h"
#include "io/file.h"
#include "table/table_folder.h"
#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

class ManifestSelection;
class TableSnapshot;
struct DeletionVectorMeta;
struct FileColumns;
struct IndexEntry;
struct ManifestEntry;

struct DataFile {
  File file;
  std::string name;
  std::string format;  // From the name's extension: "parquet", "orc", "blob", ...
  RowRange rows;
  std::shared_ptr<const Schema> schema;  // The one that it was written with.
  std::int64_t sequence_number = 0;
  std::shared_ptr<const ManifestEntry> entry;
  std::shared_ptr<const FileColumns> columns;
};

// Where one column's values lie for a run of rows.
struct ColumnSource {
  RowRange rows;                        // Inside `file->rows`.
  const DataFile* file = nullptr;       // Null when no file has the column: every value is NULL.
  const Field* stored_field = nullptr;  // The column's name and type in `file->schema`.
  ColumnStats stats;                    // Over the whole file, in the column's current type.
  // For a NestedColumn: the ROWs around `stored_field`, outermost first.
  std::vector<const Field*> stored_parents;
};

// The files that hold the columns of one range of rows.
struct FileGroup {
  RowRange rows;
  std::vector<Value> partition;                        // In the order of Schema::partition_keys.
  std::vector<std::shared_ptr<const DataFile>> files;  // The newest first.
  const DataFile* anchor = nullptr;  // The file whose name keys the group's deletion vector.
};

struct LiveFiles {
  std::vector<FileGroup> groups;  // Ascending and disjoint.
  bool some_were_removed = false;
  std::int64_t hidden_rows = 0;  // Those that a primary-key table shows only once it is compacted.
  // The manifests that they come from, by which a later snapshot tells that it only adds to them.
  std::size_t manifest_count = 0;
  CacheOwner manifests_id;
  std::size_t bytes = 0;  // With those manifests' entries.
};

// One file of a global index, as the index manifest lists it.
struct IndexFile {
  File file;
  std::string kind;  // "btree", "ivf-flat", ...
  RowRange rows;
  std::int64_t row_count = 0;
  std::string meta;  // _INDEX_META; empty when it is null.
  // The rows of data files in `rows`, deleted or not, whose values the index is known to reflect.
  RowSet fresh_rows;
  // Why some are not in `fresh_rows`: "stale: ...", "it covers several columns". Else empty.
  std::string set_aside_reason;
  std::string name;  // The file's, as the index manifest has it.

  bool is_stale() const { return set_aside_reason.starts_with("stale"); }
};

// Starts to read the index files that a call will need. Its errors are ignored.
using IndexPrefetch =
    std::function<void(const TableFolder&, const Schema&, std::span<const IndexEntry>)>;

struct SnapshotLoading {
  // A whole snapshot of the same table, whose files need not be read again.
  const TableSnapshot* previous = nullptr;
  // The snapshot then has only the partitions that are complete in these manifests.
  const ManifestSelection* selection = nullptr;
  // Runs while the manifests of a remote table are read.
  IndexPrefetch prefetch;
  // Told of the memory that the snapshot takes later, for its columns.
  std::function<void(std::size_t)> on_growth;
};

// Immutable and safe to share between threads. What it returns lives as long as it does.
class TableSnapshot {
 public:
  // Reads the manifests. A table without a commit has no `meta`.
  TableSnapshot(TableFolder folder, std::optional<SnapshotMeta> meta,
                std::shared_ptr<const Schema> schema, CacheOwner cache_owner, Context& context,
                const SnapshotLoading& loading = {});
  TableSnapshot(const TableSnapshot&) = delete;
  TableSnapshot& operator=(const TableSnapshot&) = delete;
  ~TableSnapshot();

  // Nothing for a table without a commit.
  std::optional<std::int64_t> id() const { return meta_ ? std::optional(meta_->id) : std::nullopt; }
  const Schema& schema() const { return *schema_; }
  const Location& location() const { return folder_.location(); }
  // Equal only for the same table, branch, snapshot and schema. What is cached under it goes when
  // this object does.
  const CacheOwner& cache_owner() const { return cache_owner_; }
  // As it was loaded.
  std::size_t bytes() const;

  // Ascending and disjoint.
  std::span<const FileGroup> groups() const { return files_.groups; }
  // The rows of all groups, deleted or not.
  const RowSet& stored_rows() const { return stored_rows_; }
  // Ascending; they tile stored_rows(), and none crosses a group's edge. The field is one of
  // schema()'s, or a NestedColumn of one. A partition column has constant statistics, which give
  // its value even where there is no file.
  std::span<const ColumnSource> SourcesOf(const Field& field) const;
  // Those that hold some of `rows`.
  std::span<const ColumnSource> SourcesIn(const Field& field, RowRange rows) const;
  // The one that holds a stored row, without statistics unless they are constant. Unlike the two
  // above, it costs nothing for the table's other files.
  ColumnSource SourceAt(const Field& field, RowId row) const;
  // The column's index files of every kind, by first row. A NestedColumn has none.
  std::span<const IndexFile> IndexesOf(const Field& field) const;

  // The rows that deletion vectors remove from the groups that `within` touches. Reads no others.
  RowSet MaskedRows(const RowSet& within, Context& context) const;
  // The same, and those of `within` that lose the merge of a primary-key table.
  RowSet DeletedRows(const RowSet& within, Context& context) const;
  // `rows`, which are stored rows, less the deleted ones.
  RowSet LiveRows(RowSet rows, Context& context) const;

  const TableFolder& folder() const { return folder_; }
  const std::optional<SnapshotMeta>& meta() const { return meta_; }
  // Everything in the index manifest.
  const std::vector<IndexEntry>& index_entries() const { return *index_entries_; }
  // The file of an entry that belongs to the bucket of `group`, in whose folder it may lie.
  File IndexFileOf(const IndexEntry& entry, const FileGroup& group) const;
  // As LiveFiles has it. They are in no group.
  std::int64_t hidden_rows() const { return files_.hidden_rows; }
  // The groups that hold some of `rows`.
  std::span<const FileGroup> GroupsIn(RowRange rows) const;

 private:
  struct DeletionVector {
    RowRange rows;
    File file;
    const DeletionVectorMeta* meta = nullptr;
  };
  // Made on first use. Threads may race to make one, so that none ever waits, even after fork.
  struct ColumnState {
    ~ColumnState();

    std::atomic<const std::vector<ColumnSource>*> sources{nullptr};
    std::atomic<const std::vector<IndexFile>*> indexes{nullptr};
    std::vector<ColumnState> children;  // In the order of a ROW's fields.
  };

  static std::vector<ColumnState> StatesFor(std::span<const Field> fields);
  void AttachDeletionVectors();
  RowSet UnmaskedRows(RowSet rows, Context& context) const;
  template <typename T, typename Make>
  const std::vector<T>& MadeOnce(std::atomic<const std::vector<T>*>& slot, const Make& make) const;
  ColumnState& StateOf(const Field& field) const;

  TableFolder folder_;
  std::optional<SnapshotMeta> meta_;
  std::shared_ptr<const Schema> schema_;
  CacheLease lease_;
  CacheOwner cache_owner_;
  std::function<void(std::size_t)> on_growth_;
  LiveFiles files_;
  RowSet stored_rows_;
  std::shared_ptr<const std::vector<IndexEntry>> index_entries_;
  std::vector<DeletionVector> deletion_vectors_;
  mutable std::vector<ColumnState> columns_;  // In the order of the schema's fields.
};

}  // namespace lakesift
