#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/context.h"
#include "ingest/input.h"
#include "ingest/source_files.h"

namespace lakesift::ingest {

// Gives each input, which was opened from the file at its position, a column for every key that it
// lacks. A key is BIGINT, DATE or TIMESTAMP if all of its values are, and otherwise STRING. `table`
// is null for a new table.
void AddFolderKeys(std::span<const SourceFile> files, const Schema* table,
                   std::span<std::unique_ptr<Input>> inputs, Context& context);

}  // namespace lakesift::ingest
