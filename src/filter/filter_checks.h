// The ways to answer one column's test without an index.
#pragma once

#include "base/context.h"
#include "base/row_set.h"
#include "expr/predicate.h"
#include "filter/filter_column.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The candidates whose own ids are in the set.
RowSet CheckRowIds(const ValueSet& ids, const RowSet& candidates);

// Whole files' rows, candidates or not, whose answer is known without reading them.
struct SettledRows {
  RowSet passing;
  RowSet failing;
};

// Prunes the files that hold a candidate by their partition and statistics. Reads nothing.
SettledRows CheckStatistics(const TableSnapshot& snapshot, const FilterColumn& column,
                            const ColumnTest& test, const RowSet& candidates);

// The candidates that pass. Reads only those chunks of the column that hold one.
RowSet CheckValues(const TableSnapshot& snapshot, const FilterColumn& column,
                   const ColumnTest& test, const RowSet& candidates, Context& context);

}  // namespace lakesift
