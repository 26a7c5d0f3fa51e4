// Paimon's merge-on-read for one bucket of a primary-key table, worked out from its keys.
#pragma once

#include <span>

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Whether the files of one bucket may hold a row that is replaced, or that retracts its key.
bool NeedsMerge(const Schema& schema, std::span<const DataFile* const> files);

// Those rows. The `masked` ones, which deletion vectors remove, replace nothing. Throws
// kUnsupported if a key has several rows and the merge engine is not `deduplicate`.
RowSet FindMergeLosers(const TableSnapshot& snapshot, std::span<const DataFile* const> files,
                       const RowSet& masked, Context& context);

}  // namespace lakesift
