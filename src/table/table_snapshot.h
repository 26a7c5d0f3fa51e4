// One version of a table: its schema and live files, decoded from metadata alone.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/ids.h"
#include "base/row_set.h"
#include "io/file.h"
#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

struct DataFile {
  File file;
  std::string name;
  std::string format;  // From the name's extension: "parquet", "orc", "blob", ...
  RowRange rows;
  std::shared_ptr<const Schema> schema;  // The one that it was written with.
  std::int64_t sequence_number = 0;
};

// Where one column's values lie for a run of rows.
struct ColumnSource {
  RowRange rows;                        // Inside `file->rows`.
  const DataFile* file = nullptr;       // Null when no file has the column: every value is NULL.
  const Field* stored_field = nullptr;  // The column's name and type in `file->schema`.
  ColumnStats stats;                    // Over the whole file, in the column's current type.
};

// The files that hold the columns of one range of rows.
struct FileGroup {
  RowRange rows;
  std::vector<Value> partition;  // In the order of Schema::partition_keys.
  std::vector<std::shared_ptr<const DataFile>> files;
};

// One entry of a global index.
struct IndexFile {
  File file;
  std::string kind;  // "btree", "ivf-flat", ...
  int field_id = 0;
  RowRange rows;
  std::int64_t row_count = 0;
  std::string meta;  // _INDEX_META; empty when it is null.
  // The rows of data files in `rows`, deleted or not, whose values the index is known to reflect.
  RowSet fresh_rows;
  // Why some are not in `fresh_rows`: "stale: ...", "it covers several columns". Else empty.
  std::string set_aside_reason;
};

// Immutable and safe to share between threads. What it returns lives as long as it does.
class TableSnapshot {
 public:
  // Nothing for a table without a commit.
  std::optional<std::int64_t> id() const;
  const Schema& schema() const;
  const Location& location() const;
  // Equal only for the same table, branch, snapshot and schema.
  const CacheOwner& cache_owner() const;

  // Ascending and disjoint.
  std::span<const FileGroup> groups() const;
  // The rows of all groups, deleted or not.
  const RowSet& stored_rows() const;
  // Ascending; they tile stored_rows(), and none crosses a group's edge. The field is one of
  // schema()'s. A partition column has constant statistics.
  std::span<const ColumnSource> SourcesOf(const Field& field) const;
  // The column's index files of every kind, by first row.
  std::span<const IndexFile> IndexesOf(const Field& field) const;

  // From the manifest where it records counts, else from the deletion vectors.
  std::int64_t CountDeleted(Context& context) const;
  // The deleted rows of the groups that `within` touches. Reads no other deletion vector.
  RowSet DeletedRows(const RowSet& within, Context& context) const;
};

}  // namespace lakesift
