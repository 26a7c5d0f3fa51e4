// A file that has only some columns lists them by their names in its own schema. pypaimon 2.1 looks
// those up in the newest schema instead. After a rename it thus reads NULL or older values, and it
// fails on a vector file whose first column is gone.
#pragma once

#include <cstdint>
#include <optional>

#include "base/context.h"
#include "table/table_store.h"

namespace lakesift {

// Writes the columns that it would misread again, under their present names, and commits them.
// Returns that snapshot's id, if there is one. Warns of any that lakesift cannot write.
std::optional<std::int64_t> RewriteOutdatedNames(const TableStore& store, Context& context);

}  // namespace lakesift
