// Translates the exceptions that leave a public function.
#pragma once

#include "table/table_snapshot.h"

namespace lakesift {

// For a catch block. Rethrows, with std::bad_alloc as OutOfMemory. A file that is missing because
// `snapshot` has expired is reported as that expiry, and not as damage.
[[noreturn]] void Rethrow(const TableSnapshot* snapshot = nullptr);

}  // namespace lakesift
