#include "ingest/arrow_inputs.h"

#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>

#include <functional>
#include <utility>

#include "base/blame_file.h"
#include "base/errors.h"
#include "ingest/logical_types.h"
#include "ingest/user_file.h"

namespace lakesift::ingest {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using NextBatch = std::function<Batch()>;

// The read buffer of each Parquet column. A larger one makes fewer reads, and a wide file has many.
constexpr std::int64_t kParquetBufferBytes = 1 << 18;

class FunctionSource final : public BatchSource {
 public:
  explicit FunctionSource(NextBatch next) : next_(std::move(next)) {}
  Batch Next() override { return next_(); }

 private:
  NextBatch next_;
};

class ArrowInput final : public Input {
 public:
  ArrowInput(std::string_view source, const arrow::Schema& schema, std::function<NextBatch()> start)
      : start_(std::move(start)) {
    name = source;
    columns = schema.fields();
  }

  std::unique_ptr<BatchSource> Read(const Targets& /*targets*/) const override {
    return std::make_unique<FunctionSource>(start_());
  }

 private:
  std::function<NextBatch()> start_;
};

// The Parquet library reports some damage by exception.
template <typename Call>
auto CallParquet(const std::string& path, const Call& call) {
  return BlameFile(ErrorKind::kInvalidArgument, path, call);
}

// Encoded sizes understate dictionary-encoded columns, so each value counts as at least a float.
std::int64_t WidestRowBytes(const parquet::FileMetaData& metadata) {
  double widest = 1;
  for (int g = 0; g < metadata.num_row_groups(); ++g) {
    const auto group = metadata.RowGroup(g);
    if (group->num_rows() <= 0) continue;
    double bytes = 0;
    for (int c = 0; c < group->num_columns(); ++c) {
      const auto chunk = group->ColumnChunk(c);
      bytes += std::max(static_cast<double>(chunk->total_uncompressed_size()),
                        static_cast<double>(chunk->num_values()) * sizeof(float));
    }
    widest = std::max(widest, bytes / static_cast<double>(group->num_rows()));
  }
  return static_cast<std::int64_t>(std::min<double>(widest, kBatchBytes));
}

std::shared_ptr<parquet::arrow::FileReader> OpenParquetReader(const std::string& path) {
  parquet::ReaderProperties file_properties;
  file_properties.enable_buffered_stream();  // Else a whole column chunk is held at once.
  file_properties.set_buffer_size(kParquetBufferBytes);
  file_properties.set_page_checksum_verification(true);
  parquet::arrow::FileReaderBuilder builder;
  Check(builder.Open(OpenUserFile(path), file_properties), path);

  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_arrow_extensions_enabled(true);  // Else a UUID is only 16 bytes.
  properties.set_batch_size(RowsPerBatch(WidestRowBytes(*builder.raw_reader()->metadata())));
  // Spark writes INT96, and as nanoseconds its dates after 2262 would wrap round.
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  return Check(builder.properties(properties)->Build(), path);
}

arrow::ipc::IpcReadOptions IpcOptions() {
  arrow::ipc::IpcReadOptions options;
  options.use_threads = false;
  return options;
}

}  // namespace

std::unique_ptr<Input> OpenParquet(const std::string& path) {
  const auto start = [path]() -> NextBatch {
    const auto file = CallParquet(path, [&] { return OpenParquetReader(path); });
    const std::shared_ptr<arrow::RecordBatchReader> batches =
        CallParquet(path, [&] { return Check(file->GetRecordBatchReader(), path); });
    return [path, file, batches] {
      return CallParquet(path, [&] { return Check(batches->Next(), path); });
    };
  };
  return CallParquet(path, [&] {
    const auto file = OpenParquetReader(path);
    std::shared_ptr<arrow::Schema> schema;
    Check(file->GetSchema(&schema), path);
    auto input = std::make_unique<ArrowInput>(path, *schema, start);
    const auto metadata = file->parquet_reader()->metadata();
    input->columns = WithParquetTypes(input->columns, *metadata->schema());
    input->rows = metadata->num_rows();
    return input;
  });
}

std::unique_ptr<Input> OpenArrowFile(const std::string& path) {
  const auto open = [path] {
    return Check(arrow::ipc::RecordBatchFileReader::Open(OpenUserFile(path), IpcOptions()), path);
  };
  return std::make_unique<ArrowInput>(path, *open()->schema(), [path, open]() -> NextBatch {
    return [path, file = open(), next = 0]() mutable -> Batch {
      if (next == file->num_record_batches()) return nullptr;
      return Check(file->ReadRecordBatch(next++), path);
    };
  });
}

std::unique_ptr<Input> OpenArrowStream(const std::string& path) {
  const auto open = [path] {
    return Check(arrow::ipc::RecordBatchStreamReader::Open(OpenUserFile(path), IpcOptions()), path);
  };
  return std::make_unique<ArrowInput>(path, *open()->schema(), [path, open]() -> NextBatch {
    return [path, stream = open()] { return Check(stream->Next(), path); };
  });
}

std::unique_ptr<Input> WrapReader(std::shared_ptr<arrow::RecordBatchReader> reader,
                                  std::string_view name) {
  const std::shared_ptr<arrow::Schema> schema = reader->schema();
  const auto next = [reader = std::move(reader), source = std::string(name)] {
    return Check(reader->Next(), source);
  };
  Batch first = next();
  while (first != nullptr && first->num_rows() == 0) first = next();
  return std::make_unique<ArrowInput>(name, *schema, [first, next]() -> NextBatch {
    return [first, next, started = false]() mutable {
      return std::exchange(started, true) ? next() : first;
    };
  });
}

}  // namespace lakesift::ingest
