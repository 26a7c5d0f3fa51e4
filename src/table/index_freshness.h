// Decides for which rows each of a column's index files is up to date.
#pragma once

#include <vector>

#include "table/table_snapshot.h"

namespace lakesift {

// What TableSnapshot::IndexesOf returns. Reads older snapshots, schemas and the footers of updates
// only if the column has been rewritten or the table altered.
std::vector<IndexFile> FindIndexes(const TableSnapshot& snapshot, const Field& field);

// Logs that a column's indexes are not used, once for each table and set of "<file>: <reason>".
void WarnOfSetAside(const TableSnapshot& snapshot, const Field& field,
                    std::span<const std::string> notes);

}  // namespace lakesift
