// What one commit does to a table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/row_set.h"
#include "format/manifest.h"
#include "lakesift/control.h"

namespace lakesift {

// A global index file that has been written to "index/<name>".
struct NewIndexFile {
  std::string kind;  // "btree", "ivf-flat", ...
  std::string name;
  std::int64_t size = 0;
  int field_id = 0;
  RowRange rows;  // Without a gap, and inside one partition.
  std::int64_t row_count = 0;
  std::string meta;  // _INDEX_META.
};

// A companion file that has been written to "index/<name>".
struct NewCompanionFile {
  std::string name;
  std::int64_t size = 0;
  std::int64_t row_count = 0;
  RowRange span;  // Its entry takes the partition of the first stored row in this.
};

enum class Operation : std::uint8_t {
  kAppend,
  kDelete,
  kUpsert,
  kUpdate,
  kIndex,
  kCompact,
  kPurge,
  kRestore,
};

// Row ids are those of the new snapshot.
struct Changes {
  // New rows. Dedicated vector files follow the normal file whose rows they hold.
  std::vector<ManifestEntry> data_files;
  // Turns `deletion-vectors.enabled` on, as the last step before the snapshot appears.
  RowSet deleted_rows;
  // They may overlap no index of their kind and column that stays.
  std::vector<NewIndexFile> added_indexes;
  std::vector<std::string> removed_indexes;  // By IndexFile::name, or CompanionFile::name.
  std::vector<NewCompanionFile> added_companions;

  // Files that have their row ids, and take the commit's sequence number: updated columns, and rows
  // that compaction renumbers.
  std::vector<ManifestEntry> rewritten_files;
  // Files that have both, since their values are not new: merged ones, and restored ones.
  std::vector<ManifestEntry> placed_files;
  // By DataFile::name. Rows that another file still holds stay deleted, if they were.
  std::vector<std::string> removed_files;
  RowSet undeleted_rows;
  // Indexes that stay, and are known to be fresh for the new snapshot. Their entries record that.
  std::vector<std::string> confirmed_indexes;

  // By default an append, a delete or an index build, as the fields above show.
  std::optional<Operation> operation;
  // By default the rows of `data_files`, and those of `deleted_rows` that were live.
  std::optional<RowChanges> rows;
  // For a purge: whether rows were deleted or updated while it ran.
  bool leaves_removed_values = false;

  bool ChangesFiles() const {
    return !data_files.empty() || !rewritten_files.empty() || !placed_files.empty() ||
           !removed_files.empty();
  }
  bool ChangesIndexes() const {
    return !added_indexes.empty() || !removed_indexes.empty() || !added_companions.empty();
  }
  bool empty() const {
    return !ChangesFiles() && !ChangesIndexes() && deleted_rows.empty() && undeleted_rows.empty();
  }
  bool is_compaction() const {
    return operation == Operation::kCompact || operation == Operation::kPurge;
  }
};

}  // namespace lakesift
