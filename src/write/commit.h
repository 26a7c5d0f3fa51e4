// Turns changes into a table's next snapshot.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "format/manifest.h"
#include "table/table_rules.h"
#include "table/table_snapshot.h"
#include "table/table_store.h"
#include "write/new_files.h"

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

struct Changes {
  // New rows. Dedicated vector files follow the normal file whose rows they hold.
  std::vector<ManifestEntry> data_files;
  // Turns `deletion-vectors.enabled` on, as the last step before the snapshot appears.
  RowSet deleted_rows;
  // They may overlap no index of their kind and column that stays.
  std::vector<NewIndexFile> added_indexes;
  std::vector<std::string> removed_indexes;  // By IndexFile::name, or CompanionFile::name.
  std::vector<NewCompanionFile> added_companions;
};

// Commits changes that were made from `base`, a result of store.Latest(), on top of whatever is
// newest by then, and returns the new snapshot's id. Indexes are recorded as built from `base`.
//
// Throws kConflict if a later commit has invalidated the changes. After any exception the table is
// as it was and `files` still removes its files, except for a kIo that says the outcome is unknown.
std::int64_t Commit(const TableStore& store, const TableSnapshot& base, const Changes& changes,
                    NewFiles& files, Context& context);

// Does what a process's first commit to the table has to do first, so that it can overlap with
// other requests. The commit reports any failure.
void PrepareToCommit(const TableStore& store);

// Adds the schema after that of `latest`, with these options changed. False if another writer has.
bool TryChangeOptions(const TableSnapshot& latest, const OptionChanges& changes, Context& context);

// Removes a new table's schema, whose text is `json`, unless another writer uses the table.
void AbandonTable(const TableFolder& folder, const std::string& json);

}  // namespace lakesift
