#include "modify/blob_update.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "table/blob_reader.h"
#include "table/scan.h"
#include "write/partition_writer.h"

namespace lakesift {
namespace {

// pypaimon 2.1 gives each blob file of a write but the first a count of rows as its sequence
// number. Such a file would hide the values of an update, so it has to go.
bool OutranksNextCommit(const DataFile& file, const TableSnapshot& latest) {
  return file.sequence_number > latest.id().value();
}

// Java expects a value below each row that is marked as unchanged.
bool CoverAllRows(std::span<const DataFile* const> files, const FileGroup& group) {
  RowSet covered;
  for (const DataFile* file : files) covered.Add(file->rows);
  return covered.CountIn(group.rows) == group.rows.size();
}

// Adds the rows `range`. Those without a new value come from `old`, or are unchanged if it is null.
void AddRows(RowRange range, const arrow::Array* old, const NewBlobs& blobs,
             BlobColumnWriter& writer, Context& context) {
  RowId next = range.begin;
  const auto keep_until = [&](RowId end) {
    if (old == nullptr) return writer.AddUnchanged(end - next);
    writer.Add(*old, next - range.begin, end - next, context);
  };
  const std::vector<RowId> changed = blobs.rows.Ids(range);
  for (std::span<const RowId> left = changed; !left.empty();) {
    const auto rows = left.first(std::min(std::ssize(left), blobs.rows_per_take));
    const std::shared_ptr<arrow::Array> values = blobs.take(rows);
    for (std::int64_t i = 0; i < std::ssize(rows); next = rows[i++] + 1) {
      keep_until(rows[i]);
      writer.Add(*values, i, 1, context);
    }
    left = left.subspan(rows.size());
  }
  keep_until(range.end);
}

}  // namespace

BlobUpdate WriteBlobUpdate(const TableSnapshot& latest, const FileGroup& group, const Field& field,
                           const NewBlobs& blobs, NewFiles& files, Context& context) {
  const FilePlan plan(latest.schema(), {});
  PartitionWriter partition(plan, group.partition, files);
  BlobColumnWriter writer = partition.StartBlobColumn(field);
  const std::vector<const DataFile*> old_files = BlobFilesOf(group, field);
  BlobUpdate update;
  if (CoverAllRows(old_files, group) && !OutranksNextCommit(*old_files.front(), latest)) {
    AddRows(group.rows, nullptr, blobs, writer, context);
  } else {
    for (const DataFile* file : old_files) {
      if (file->rows.Intersect(group.rows) == file->rows) {
        update.removed_files.push_back(file->name);
      } else if (OutranksNextCommit(*file, latest)) {
        throw Unsupported(
            "cannot update \"{}\": {} has a later sequence number than the table, and rows of "
            "several other files",
            field.name, file->name);
      }
    }
    RowId next = group.rows.begin;
    const auto copy = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
      const RowId first = std::exchange(next, next + batch->num_rows());
      AddRows({first, next}, batch->column(0).get(), blobs, writer, context);
    };
    ReadRowsOnce(latest, RowSet(group.rows), {field}, copy, context);
  }
  std::int64_t first_row = group.rows.begin.value;
  for (DataFileMeta& file : writer.Finish()) {
    file.first_row_id = std::exchange(first_row, first_row + file.row_count);
    update.written.push_back(partition.EntryOf(std::move(file)));
  }
  return update;
}

}  // namespace lakesift
