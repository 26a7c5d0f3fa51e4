#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

#include "ingest/bad_value.h"
#include "ingest/input.h"

namespace lakesift::ingest {

// An input's rows in validated batches that are neither empty nor large, and where each came from.
class InputRows {
 public:
  // The input and the targets' fields must outlive this.
  InputRows(const Input& input, const Targets& targets)
      : input_(input), source_(input.read(targets)) {}

  // Null at the end.
  std::shared_ptr<arrow::RecordBatch> Next();

  // The error for a value in the last batch.
  Error Locate(std::string_view column, const BadValue& bad) const;

 private:
  void Validate() const;

  const Input& input_;
  BatchSource source_;
  SourceBatch batch_;  // As the source gave it.
  std::int64_t rows_before_batch_ = 0;
  std::int64_t slice_rows_ = 0;
  std::int64_t slice_begin_ = 0;
  std::int64_t slice_end_ = 0;
};

}  // namespace lakesift::ingest
