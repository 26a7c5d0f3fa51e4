// Verifies a column's full-text index files.
#pragma once

#include "check/files.h"

namespace lakesift {

// Without the full-text library, their layout and checksums are still verified.
void VerifyTextIndexes(const TableSnapshot& snapshot, const Field& field, Findings& findings,
                       Context& context);

}  // namespace lakesift
