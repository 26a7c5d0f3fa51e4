// Decides for which rows each of a column's index files is up to date.
#pragma once

#include <vector>

#include "table/table_snapshot.h"

namespace lakesift {

// What TableSnapshot::IndexesOf returns. Reads older snapshots and schemas only if the column has
// been rewritten or the table altered.
std::vector<IndexFile> FindIndexes(const TableSnapshot& snapshot, const Field& field);

}  // namespace lakesift
