// Makes snapshots and options visible through a table's catalog, in place of publishing files.
#pragma once

#include "base/context.h"
#include "table/table_rules.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Commits `next`, whose manifests are written, on top of `parent`. False if another commit came
// first. Throws UnknownOutcome if the catalog may have taken it or may still do so, and any other
// Error if it certainly has not.
bool CommitToCatalog(const TableSnapshot& parent, const SnapshotMeta& next, Context& context);

// Throws unless the catalog's schema has the changes afterwards.
void ChangeOptionsInCatalog(const TableFolder& folder, const OptionChanges& changes);

}  // namespace lakesift
