#include "ingest/input_rows.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>

#include "base/errors.h"
#include "ingest/convert.h"

namespace lakesift::ingest {
namespace {

// Views strings as bytes, so that invalid UTF-8 passes validation and conversion names its row.
ArrayPtr WithoutEncoding(const std::shared_ptr<arrow::ArrayData>& column) {
  const std::shared_ptr<arrow::ArrayData> data = column->Copy();
  if (data->type->id() == arrow::Type::STRING) data->type = arrow::binary();
  if (data->type->id() == arrow::Type::LARGE_STRING) data->type = arrow::large_binary();
  if (data->type->id() == arrow::Type::STRING_VIEW) data->type = arrow::binary_view();
  return arrow::MakeArray(data);
}

}  // namespace

std::shared_ptr<arrow::RecordBatch> InputRows::Next() {
  while (batch_.rows == nullptr || slice_end_ == batch_.rows->num_rows()) {
    rows_before_batch_ += std::exchange(slice_end_, 0);
    batch_ = source_();
    if (batch_.rows == nullptr) return nullptr;
    Validate();
    const std::int64_t bytes = arrow::util::ReferencedBufferSize(*batch_.rows)
                                   .ValueOr(arrow::util::TotalBufferSize(*batch_.rows));
    // Slices may be twice kBatchBytes, so that a batch slightly over it leaves no tiny remainder.
    slice_rows_ = RowsPerBatch(bytes / std::max<std::int64_t>(batch_.rows->num_rows(), 1) / 2);
  }
  slice_begin_ = slice_end_;
  slice_end_ = std::min(slice_begin_ + slice_rows_, batch_.rows->num_rows());
  return batch_.rows->Slice(slice_begin_, slice_end_ - slice_begin_);
}

void InputRows::Validate() const {
  if (batch_.rows->num_columns() != std::ssize(input_.columns) || batch_.rows->num_rows() < 0) {
    throw InvalidArgument("{}: a batch does not have the columns of its schema", input_.name);
  }
  for (int i = 0; i < batch_.rows->num_columns(); ++i) {
    const ArrayPtr column = WithoutEncoding(batch_.rows->column_data(i));
    const arrow::Status status = column->length() == batch_.rows->num_rows()
                                     ? column->ValidateFull()
                                     : arrow::Status::Invalid("it has another number of rows");
    if (!status.ok()) {
      throw InvalidArgument("{}, rows {} to {}, column \"{}\": {}", input_.name,
                            rows_before_batch_ + 1, rows_before_batch_ + batch_.rows->num_rows(),
                            input_.columns[i]->name(), status.message());
    }
  }
}

Error InputRows::Locate(std::string_view column, const BadValue& bad) const {
  if (input_.blame) return input_.blame(column, bad.what());
  const std::int64_t row = slice_begin_ + bad.index();
  const std::int64_t line = batch_.lines.empty() ? 0 : batch_.lines[row];
  return BadRow(input_.name, line, rows_before_batch_ + row, column, bad.what());
}

}  // namespace lakesift::ingest
