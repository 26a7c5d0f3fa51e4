// Tests a computed value by reading the columns that it needs.
#pragma once

#include "base/context.h"
#include "base/row_set.h"
#include "expr/expression_leaf.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The candidates that are live and pass. Reads only those chunks of the expression's columns that
// hold one, and computes nothing for any other row.
RowSet CheckExpression(const TableSnapshot& snapshot, const ExpressionTest& test,
                       const RowSet& candidates, Context& context);

}  // namespace lakesift
