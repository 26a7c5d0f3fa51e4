#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

#include "write/spill_file.h"

namespace lakesift {

// Batches in a temporary file, to be read again in their order any number of times. Throws kIo.
class BatchSpool {
 public:
  explicit BatchSpool(std::shared_ptr<arrow::Schema> schema);

  void Add(const arrow::RecordBatch& batch);
  // Those added so far, with only the columns at these positions. The reader may outlive this.
  std::shared_ptr<arrow::RecordBatchReader> Read(const std::vector<int>& columns) const;

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<SpillFile> file_;
  std::vector<SpillFile::Extent> extents_;
};

}  // namespace lakesift
