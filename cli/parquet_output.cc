#include "parquet_output.h"

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/writer.h>
#include <parquet/properties.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "lakesift/error.h"
#include "lakesift/table.h"
#include "terminal.h"

namespace lakesift::cli {
namespace {

// A row group is held in memory until it is written. Smaller ones make a longer footer.
constexpr std::int64_t kRowGroupBytes = 32 << 20;

// Collects what the writer writes. Printing it from outside keeps Print's exceptions out of the
// library, and a writer that is destroyed by one cannot add its footer.
class PendingBytes : public arrow::io::OutputStream {
 public:
  void PrintAll() { Print(std::exchange(bytes_, {})); }

  arrow::Status Write(const void* data, std::int64_t size) override {
    bytes_.append(static_cast<const char*>(data), static_cast<std::size_t>(size));
    position_ += size;
    return arrow::Status::OK();
  }
  using arrow::io::OutputStream::Write;
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::string bytes_;
  std::int64_t position_ = 0;
};

void Check(const arrow::Status& status) {
  if (!status.ok()) throw Error(ErrorKind::kUnsupported, "writing Parquet: " + status.message());
}

}  // namespace

void PrintParquet(arrow::RecordBatchReader& rows) {
  if (OutputIsTerminal()) throw Error(ErrorKind::kInvalidArgument, "Parquet is not for a terminal");
  if (rows.schema()->num_fields() == 0) {
    throw Error(ErrorKind::kInvalidArgument, "Parquet needs a column, and --select names none");
  }
  const auto pending = std::make_shared<PendingBytes>();
  const auto opened = parquet::arrow::FileWriter::Open(
      *rows.schema(), arrow::default_memory_pool(), pending,
      parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build(),
      parquet::ArrowWriterProperties::Builder().store_schema()->build());
  Check(opened.status());
  parquet::arrow::FileWriter& writer = **opened;
  std::int64_t group_bytes = 0;
  while (const auto batch = ReadBatch(rows)) {
    if (group_bytes >= kRowGroupBytes) {
      Check(writer.NewBufferedRowGroup());
      group_bytes = 0;
    }
    Check(writer.WriteRecordBatch(*batch));
    group_bytes += arrow::util::ReferencedBufferSize(*batch).ValueOr(0);
    pending->PrintAll();
  }
  Check(writer.Close());
  pending->PrintAll();
}

}  // namespace lakesift::cli
