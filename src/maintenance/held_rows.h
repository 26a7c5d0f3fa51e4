// Finds the tags and branches that keep deleted data from being erased.
#pragma once

#include <set>
#include <string>

#include "base/context.h"
#include "maintenance/holders.h"
#include "table/table_snapshot.h"

namespace lakesift {

struct DeletedRowHolders {
  std::set<std::string> tags;      // Of the opened branch.
  std::set<std::string> branches;  // By their oldest snapshot, or one of their tags.
};

// Those whose files hold a row, a value or a column that `latest` does not show. One for which that
// cannot be ruled out is listed too.
DeletedRowHolders FindDeletedRowHolders(const TableSnapshot& latest, const Holders& holders,
                                        Context& context);

}  // namespace lakesift
