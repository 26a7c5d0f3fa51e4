#include "write/batch_spool.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/iterator.h>

#include <utility>

#include "types/arrow_types.h"

namespace lakesift {

BatchSpool::BatchSpool(std::shared_ptr<arrow::Schema> schema)
    : schema_(std::move(schema)), file_(std::make_shared<SpillFile>(schema_)) {}

void BatchSpool::Add(const arrow::RecordBatch& batch) { extents_.push_back(file_->Write(batch)); }

std::shared_ptr<arrow::RecordBatchReader> BatchSpool::Read(const std::vector<int>& columns) const {
  using Batch = std::shared_ptr<arrow::RecordBatch>;
  arrow::FieldVector fields;
  for (const int column : columns) fields.push_back(schema_->field(column));
  auto batches =
      arrow::MakeFunctionIterator([file = file_, extents = extents_, columns,
                                   next = std::size_t{0}]() mutable -> arrow::Result<Batch> {
        if (next == extents.size()) return Batch();
        try {
          return file->Read(extents[next++])->SelectColumns(columns);
        } catch (const Error& error) {
          return ToStatus(error);
        }
      });
  return ValueOrThrow(
      arrow::RecordBatchReader::MakeFromIterator(std::move(batches), arrow::schema(fields)),
      ErrorKind::kIo, "a temporary file");
}

}  // namespace lakesift
