// Takes a query from a row of the table.
#pragma once

#include <vector>

#include "base/context.h"
#include "lakesift/options.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The filter of `options.similar_to`, which is given. Its values are taken out of `where.params`.
Where TakeSimilarTo(SearchOptions& options);

// Throws kInvalidArgument unless `rows` is one row, and that has a vector.
std::vector<float> OnlyVector(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                              Context& context);

}  // namespace lakesift
