// The last word on what a public function throws.
#pragma once

#include "table/table_snapshot.h"

namespace lakesift {

// For a catch block. Throws its exception on, but a failed allocation as an OutOfMemory. If the
// call read `snapshot`, what looks like damage but is its expiry is thrown as that.
[[noreturn]] void Rethrow(const TableSnapshot* snapshot = nullptr);

}  // namespace lakesift
