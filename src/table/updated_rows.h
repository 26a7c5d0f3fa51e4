// An update rewrites a column for all the rows of a file. lakesift records in the new file which
// rows it changed, so that indexes stay in use for the others.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The properties of a file that holds `group`, in which only `rows` of `fields` have new values.
std::map<std::string, std::string> DescribeUpdate(std::span<const Field> fields, const RowSet& rows,
                                                  RowRange group);

// The rows of `source` that may have changed since the newest file for which `is_known` is true.
// That is given each file of the column in turn, as a source for the rows that it has.
RowSet RowsChangedSince(const TableSnapshot& snapshot, const ColumnSource& source,
                        const std::function<bool(const ColumnSource&)>& is_known, Context& context);

}  // namespace lakesift
