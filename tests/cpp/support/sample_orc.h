// ORC files from Arrow's writer, which pypaimon uses.
#pragma once

#include <arrow/adapters/orc/adapter.h>

#include "support/sample_columns.h"

namespace lakesift::sample {

using OrcOptions = arrow::adapters::orc::WriteOptions;

inline std::string WriteOrc(std::shared_ptr<arrow::RecordBatch> batch, const OrcOptions& options) {
  for (int i = 0; i < batch->num_columns(); ++i) {
    if (batch->column(i)->type_id() != arrow::Type::TIME32) continue;  // ORC has no such type.
    batch = Ok(batch->SetColumn(i, batch->schema()->field(i)->WithType(arrow::int32()),
                                Ok(batch->column(i)->View(arrow::int32()))));
  }
  const auto sink = Ok(arrow::io::BufferOutputStream::Create());
  const auto writer = Ok(arrow::adapters::orc::ORCFileWriter::Open(sink.get(), options));
  Ok(writer->Write(*batch));
  Ok(writer->Close());
  return Ok(sink->Finish())->ToString();
}

}  // namespace lakesift::sample
