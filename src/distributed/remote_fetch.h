// Reads a result's columns: on workers if it has many rows, else on the driver.
#pragma once

#include <span>
#include <string>

#include "distributed/driver.h"
#include "search/fetch.h"

namespace lakesift {

// Returns what TakeColumns does.
arrow::ChunkedArrayVector TakeColumnsRemotely(Driver& driver, std::span<const Field* const> fields,
                                              std::span<const RowId> rows);

std::string ServeFetch(const WorkerTask& task);

}  // namespace lakesift
