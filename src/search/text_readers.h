// Opens a text column's shards, and indexes its raw rows in memory. All of it is cached.
#pragma once

#include <memory>

#include "search/text_column.h"
#include "text/text_reader.h"

namespace lakesift {

// There is a reader for each shard, and the first also has the raw rows. A column with raw rows
// alone has one reader.
std::shared_ptr<const TextReader> OpenTextReader(const TableSnapshot& snapshot,
                                                 const TextColumn& column, std::size_t number,
                                                 Context& context);

}  // namespace lakesift
