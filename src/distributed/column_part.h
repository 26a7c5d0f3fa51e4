// A vector column as the driver sees it, and as a task that has only some of its shards does.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "distributed/driver.h"
#include "search/vector_column.h"

namespace lakesift {

// As VectorColumn::Of, but where only a row can tell the dimension, a worker reads it.
std::shared_ptr<const VectorColumn> ColumnForDriver(Driver& driver, const Field& field);
std::string ServeDimension(const WorkerTask& task);

// The column with only `shards`, which are some of its own, and with `covered` cut down to `rows`.
std::string EncodeColumnPart(const VectorColumn& column,
                             const std::vector<const ShardEntry*>& shards, const RowSet& rows);
// Reads nothing. Whatever is measured on the result, such as its calibration, concerns its own
// shards alone.
std::shared_ptr<const VectorColumn> DecodeColumnPart(const TableSnapshot& snapshot,
                                                     std::string_view encoded);

}  // namespace lakesift
