// From a snapshot's manifests to its live files, grouped by their rows.
#pragma once

#include <vector>

#include "base/context.h"
#include "table/manifest_pruning.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The columns that a data file holds. Files with the same columns share one object.
struct FileColumns {
  std::vector<const Field*> whole;    // Of the file's schema, in the file's order.
  std::vector<const Field*> partial;  // ROW columns of which it holds only some fields.
  std::vector<Field> with_keys;       // Only in a primary-key table: its KeyedFileFields.
};

// Every column that the file may hold: the `siblings` of a StoredColumn.
inline std::span<const Field> FieldsOf(const DataFile& file) {
  return file.columns->with_keys.empty() ? file.schema->fields : file.columns->with_keys;
}

// In a table without row tracking, row ids are positions: in the order of the manifests, or with a
// primary key in that of ArrangeKeyedFiles. If the snapshot only adds rows to `previous`, which has
// the same schema, only the new manifests are read.
LiveFiles LoadLiveFiles(const TableFolder& folder, const SnapshotMeta& snapshot,
                        const Schema& schema, const LiveFiles* previous, Context& context);

// The files of the partitions that are complete in the selection. The table tracks rows.
LiveFiles LoadSelectedFiles(const TableFolder& folder, const ManifestSelection& selection,
                            const Schema& schema, Context& context);

}  // namespace lakesift
