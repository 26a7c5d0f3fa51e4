// Reads a column in order to index it, a few chunks at a time on all threads.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

enum class Caching : std::uint8_t { kUse, kBypass };

// Gives `visit` each chunk that holds some of `rows`, ascending, on the calling thread.
void ForEachChunk(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                  Caching caching, const std::function<void(RowRange, const arrow::Array&)>& visit,
                  Context& context);

}  // namespace lakesift
