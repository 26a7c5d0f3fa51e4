// Verifies a column's indexes, by themselves and against the column's values.
#pragma once

#include "check/files.h"

namespace lakesift {

// An index is compared with the rows that it is fresh for. Of a file that no search would use, only
// the size is checked.
void VerifyIndexes(const TableSnapshot& snapshot, const Field& field, Findings& findings,
                   Context& context);

}  // namespace lakesift
