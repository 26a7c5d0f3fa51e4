// Names a table or one of its snapshots to another process. The bytes hold the storage options and
// the catalog's, but no vended keys: each process asks for its own.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/context.h"
#include "table/table_store.h"

namespace lakesift {

std::string ReferTo(const TableFolder& folder);
// Reads nothing, but asks the table's catalog, if it has one, where it is.
std::shared_ptr<const TableStore> ResolveStore(std::string_view reference,
                                               std::chrono::milliseconds max_staleness = {});

std::string ReferTo(const TableSnapshot& snapshot);
// The very same snapshot and schema, whatever has been committed since, and even if the snapshot's
// own file has expired. Reads nothing if this process has resolved the reference before.
std::shared_ptr<const TableSnapshot> ResolveSnapshot(std::string_view reference, Context& context);

// Whether two objects, perhaps loaded at different times, are one snapshot under one schema.
bool AreSameVersion(const TableSnapshot& a, const TableSnapshot& b);

}  // namespace lakesift
