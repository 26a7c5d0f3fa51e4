// A branch's retained snapshots as a table.
#pragma once

#include <memory>

#include "base/context.h"
#include "table/table_folder.h"
#include "table/table_snapshot.h"

namespace arrow {
class Table;
}

namespace lakesift {

// What Table::History returns. If `pinned` is not null, the history ends with that snapshot.
std::shared_ptr<arrow::Table> ReadHistory(const TableFolder& folder, const TableSnapshot* pinned,
                                          Context& context);

}  // namespace lakesift
