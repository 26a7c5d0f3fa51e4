// Deletion vectors, and the index files that hold them.
#pragma once

#include <string>

#include "base/row_set.h"
#include "format/manifest.h"
#include "io/file.h"

namespace lakesift {

// The deleted rows of a data file that holds `rows`. Throws kCorrupt if the vector is damaged or
// is not the one that `meta` describes.
RowSet ReadDeletionVector(const FileReader& file, const DeletionVectorMeta& meta, RowRange rows);

// Appends the vector of a data file that holds `rows` to the bytes of an index file, which are
// empty at first. Sets the offset, the length and the cardinality in `meta`.
void AppendDeletionVector(std::string& file, const RowSet& deleted, RowRange rows, bool bitmap64,
                          DeletionVectorMeta& meta);

}  // namespace lakesift
