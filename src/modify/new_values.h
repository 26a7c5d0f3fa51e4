#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/context.h"
#include "types/schema.h"

namespace lakesift {

// The rows that an update is given, to be taken in any order. Beyond the first few megabytes they
// lie in a temporary file.
class NewValues {
 public:
  // Keeps the columns `fields` of `data`, and shows each of its batches to `visit`.
  NewValues(std::vector<Field> fields, arrow::RecordBatchReader& data,
            const std::function<void(const arrow::RecordBatch&)>& visit, Context& context);

  std::span<const Field> fields() const { return fields_; }
  std::int64_t row_count() const { return starts_.back(); }
  // On average, and at least 1.
  std::int64_t bytes_per_row() const;

  // The values of some rows in the column that has the id of `field`, and in its type, which may
  // have been widened since. Null if there is no such column.
  std::shared_ptr<arrow::Array> Take(const Field& field, std::span<const std::int64_t> rows) const;

 private:
  std::vector<Field> fields_;
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches_;
  std::vector<std::int64_t> starts_ = {0};  // The number of each batch's first row, and the end.
  std::int64_t bytes_ = 0;
};

}  // namespace lakesift
