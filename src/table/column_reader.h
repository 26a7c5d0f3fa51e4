// Reads a snapshot's columns by row id, in their current types and through the cache. It knows
// nothing of deletions. Safe from many threads.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

class ColumnFile;

// A run of one column's rows that is decoded and cached as one array of at most a few megabytes.
// Its edges depend on the file alone, so every query shares the same chunks.
struct ColumnChunk {
  RowRange rows;
  const ColumnSource* source = nullptr;
  CacheOwner id;  // Cache key of these values in this type, and of what is derived from them.
  std::shared_ptr<const ColumnFile> column_file;  // Null if the values are in no file.
};

// The chunks that hold a row of `wanted`, ascending. Opens their files, but decodes no values. In
// place of a remote chunk with few such rows, it gives the pieces that hold them.
std::vector<ColumnChunk> ChunksOf(const TableSnapshot& snapshot, const Field& field,
                                  const RowSet& wanted, Context& context);

// The FetchCost of those that are remote and not cached. It reads the files' footers, and gives
// nothing if those do not tell.
std::optional<std::int64_t> CostToRead(const TableSnapshot& snapshot, const Field& field,
                                       const RowSet& wanted, Context& context);

// All of the chunk's rows, with the field's ToArrowType and offset 0. A list's elements start at 0
// too, and a null list has none.
std::shared_ptr<arrow::Array> ReadChunk(const ColumnChunk& chunk, const Field& field,
                                        Context& context);
// The same, bypassing the cache: for a scan of more rows than are worth caching.
std::shared_ptr<arrow::Array> DecodeChunk(const ColumnChunk& chunk, const Field& field,
                                          Context& context);

// Some of the chunk's rows, which ascend. Unlike the two above, it does not fail on another row's
// value that the field's type cannot hold, such as a TIMESTAMP(9) of the year 9999.
std::shared_ptr<arrow::Array> ReadChunkRows(const ColumnChunk& chunk, const Field& field,
                                            std::span<const RowId> rows, Context& context);

// False only if the column is NULL in all of `rows`, which are stored rows. It mostly reads one
// chunk.
bool MayHaveValues(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                   Context& context);

// The values of `rows`, which are stored rows in any order and may repeat. Decodes only the pages
// that hold them, on all threads. `field` may be RowIdField(). The result is one array unless
// that would overflow its offsets.
std::shared_ptr<arrow::ChunkedArray> TakeRows(const TableSnapshot& snapshot, const Field& field,
                                              std::span<const RowId> rows, Context& context);
// The same for several columns, whose reads go out together.
arrow::ChunkedArrayVector TakeColumns(const TableSnapshot& snapshot,
                                      std::span<const Field* const> fields,
                                      std::span<const RowId> rows, Context& context);

}  // namespace lakesift
