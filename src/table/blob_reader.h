// Reads the columns that are in blob files. An update's file marks most rows as unchanged, so a
// row's value is that of the newest file that has one: unlike other columns, these have no single
// source for a run of rows. Only the files' indexes are cached. Safe from many threads.
//
// All `rows` are stored rows. All throw kUnsupported as CheckBlobsSupported does.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Where one row's value lies.
struct BlobPlace {
  const DataFile* file = nullptr;  // Null for NULL.
  ByteRange payload;
};

// The group's blob files of one column, the newest first.
std::vector<const DataFile*> BlobFilesOf(const FileGroup& group, const Field& field);

// From the files' indexes, which are read together. `rows` come in any order, and may repeat.
std::vector<BlobPlace> LocateBlobs(const TableSnapshot& snapshot, const Field& field,
                                   std::span<const RowId> rows, Context& context);

// The values, as large_binary. Reads only their records, those of all files together.
std::shared_ptr<arrow::Array> ReadBlobs(std::span<const BlobPlace> places, Context& context);

// Those of `rows` that are not NULL, from the indexes alone.
RowSet RowsWithBlobs(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                     Context& context);
// The same as an array for IS NULL to test, in which each value is empty.
std::shared_ptr<arrow::Array> ReadBlobValidity(const TableSnapshot& snapshot, const Field& field,
                                               std::span<const RowId> rows, Context& context);

// The rows of a blob file that it does not mark as unchanged.
RowSet RowsSetBy(const DataFile& file, Context& context);

}  // namespace lakesift
