// Builds the scalar index files of one row range. It plans no ranges and commits nothing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/ids.h"
#include "lakesift/options.h"
#include "scalar_index/scalar_index_file.h"
#include "scalar_index/stored_block.h"
#include "table/table_snapshot.h"
#include "write/commit.h"

namespace lakesift {

// Multivalue for an ARRAY. A bitmap for a boolean column, or a string column with few values in a
// sample; else a BTree.
ScalarIndexKind DefaultScalarIndexKind(const TableSnapshot& snapshot, const Field& field,
                                       Context& context);

// Every option that Paimon defines for the kind, including those that only readers use.
std::vector<std::string> ScalarIndexOptionKeys(ScalarIndexKind kind);

struct ScalarBuildOptions {
  ScalarIndexKind kind = ScalarIndexKind::kBTree;
  std::int64_t block_size = 0;
  BlockCompression compression;
  std::int64_t rows_per_file = 0;

  // `options` are the table's, overlaid with the call's; keys of no concern are ignored. Throws
  // kInvalidArgument for a bad value or a column that the kind cannot index.
  static ScalarBuildOptions Parse(ScalarIndexKind kind, const Field& field,
                                  const OptionMap& options);
};

// Indexes the live rows of `rows`, a range of at most kMaxScalarIndexRows. Each file's entry gets
// that whole range. There are several files if the rows exceed `rows_per_file` or a few hundred
// megabytes of memory, and none if no row is live.
std::vector<NewIndexFile> BuildScalarIndex(const TableSnapshot& snapshot, const Field& field,
                                           const ScalarBuildOptions& options, RowRange rows,
                                           NewFiles& files, Context& context);

}  // namespace lakesift
