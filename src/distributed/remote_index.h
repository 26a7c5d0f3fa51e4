// Builds an index on workers: one trains what the shards share, the others write shards, and the
// driver commits them all at once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "distributed/driver.h"
#include "table/table_store.h"

namespace lakesift {

// As CreateIndex. The driver's snapshot is a result of store.Latest().
std::optional<std::int64_t> CreateIndexOnWorkers(Driver& driver, const TableStore& store,
                                                 std::string_view column,
                                                 const IndexOptions& options);

std::string ServeTrain(const WorkerTask& task);
std::string ServeBuild(const WorkerTask& task);
std::string ServeCompanion(const WorkerTask& task);

}  // namespace lakesift
