// A file that has only some columns lists them by their names in its own schema. pypaimon 2.1 looks
// those up in the newest schema instead. After a rename it thus reads NULL or older values, and it
// fails on a vector file whose first column is gone, or a blob file whose name a new column took.
#pragma once

#include <string>
#include <vector>

#include "base/context.h"
#include "format/manifest.h"
#include "table/table_store.h"
#include "write/new_files.h"

namespace lakesift {

struct NameRepair {
  std::vector<const FileGroup*> groups;
  std::vector<ManifestEntry> written;      // As Changes::rewritten_files.
  std::vector<std::string> removed_files;  // Replaced vector files, and dropped blobs.
};

// Writes the columns that pypaimon would misread again, under their present names. If lakesift
// cannot, this warns and repairs nothing.
NameRepair WriteNameRepair(const TableSnapshot& snapshot, NewFiles& files, Context& context);

// Does that for the newest snapshot, and commits it.
void RewriteOutdatedNames(const TableStore& store, Context& context);

}  // namespace lakesift
