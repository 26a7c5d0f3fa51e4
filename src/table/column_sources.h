// Finds which data file holds a column's current values for each run of rows.
#pragma once

#include <span>
#include <vector>

#include "table/table_snapshot.h"

namespace lakesift {

// What TableSnapshot::SourcesOf returns: for each row, the newest file that has the field, or the
// outermost ROW around it. Throws kUnsupported if that file holds only some of a ROW column's
// fields.
std::vector<ColumnSource> FindColumnSources(std::span<const FileGroup> groups, const Schema& schema,
                                            const Field& field);

// What TableSnapshot::SourceAt returns, for a row of this group.
ColumnSource FindColumnSource(const FileGroup& group, const Schema& schema, const Field& field,
                              RowId row);

// The id of the snapshot that last wrote the source's values, or a later one. It has a file,
// and is not of a nested column.
std::int64_t SequenceNumberOf(const ColumnSource& source);

}  // namespace lakesift
