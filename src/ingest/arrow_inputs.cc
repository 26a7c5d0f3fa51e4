// Parquet and Arrow IPC files, and streams of Arrow batches.
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>

#include <utility>

#include "base/blame_file.h"
#include "ingest/convert.h"
#include "ingest/input.h"
#include "ingest/logical_types.h"
#include "ingest/user_file.h"

namespace lakesift::ingest {
namespace {

// The read buffer of each Parquet column. A larger one makes fewer reads, and a wide file has many.
constexpr std::int64_t kParquetBufferBytes = 1 << 18;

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

arrow::ipc::IpcReadOptions IpcOptions() { return {.use_threads = false}; }

// More shows a merge more of a stream's values, and raises its peak memory.
constexpr std::int64_t kReadAheadBytes = 64 << 20;

// A reader whose first batches are kept.
class Stream {
 public:
  Stream(std::shared_ptr<arrow::RecordBatchReader> reader, std::string_view name)
      : reader_(std::move(reader)), name_(name) {}

  // Keeps batches until they take `bytes`, and at least one with rows. Returns the rows kept.
  std::int64_t ReadAhead(std::int64_t bytes) {
    constexpr std::int64_t kBytesPerColumn = 512;  // Beside its buffers.
    while (kept_.empty() || kept_bytes_ < bytes) {
      const auto batch = Next();
      if (batch == nullptr) break;
      if (batch->num_rows() == 0) continue;
      kept_.push_back(batch);
      kept_rows_ += batch->num_rows();
      kept_bytes_ += arrow::util::TotalBufferSize(*batch) + kBytesPerColumn * batch->num_columns();
    }
    return kept_rows_;
  }

  // Those that are not kept can be taken once, in order. Null at the end.
  std::shared_ptr<arrow::RecordBatch> Batch(std::size_t position) {
    return position < kept_.size() ? kept_[position] : Next();
  }

 private:
  std::shared_ptr<arrow::RecordBatch> Next() {
    auto batch = has_ended_ ? nullptr : Check(reader_->Next(), name_);
    has_ended_ = batch == nullptr;
    return batch;
  }

  std::shared_ptr<arrow::RecordBatchReader> reader_;
  std::string name_;
  arrow::RecordBatchVector kept_;
  std::int64_t kept_rows_ = 0;
  std::int64_t kept_bytes_ = 0;
  bool has_ended_ = false;
};

}  // namespace

Input OpenParquet(const std::string& path) {
  const auto read = [path](const Targets&) -> BatchSource {
    const auto file = CallParquet(path, [&] { return OpenParquetReader(path); });
    const std::shared_ptr<arrow::RecordBatchReader> batches =
        CallParquet(path, [&] { return Check(file->GetRecordBatchReader(), path); });
    return [path, file, batches] {
      return SourceBatch{CallParquet(path, [&] { return Check(batches->Next(), path); })};
    };
  };
  return CallParquet(path, [&] {
    const auto file = OpenParquetReader(path);
    std::shared_ptr<arrow::Schema> schema;
    Check(file->GetSchema(&schema), path);
    const auto metadata = file->parquet_reader()->metadata();
    return Input{.name = path,
                 .columns = WithParquetTypes(schema->fields(), *metadata->schema()),
                 .rows = metadata->num_rows(),
                 .read = read};
  });
}

Input OpenArrowFile(const std::string& path) {
  const auto open = [path] {
    return Check(arrow::ipc::RecordBatchFileReader::Open(OpenUserFile(path), IpcOptions()), path);
  };
  const auto read = [path, open](const Targets&) -> BatchSource {
    return [path, file = open(), next = 0]() mutable -> SourceBatch {
      if (next == file->num_record_batches()) return {};
      return {Check(file->ReadRecordBatch(next++), path)};
    };
  };
  return {.name = path, .columns = open()->schema()->fields(), .read = read};
}

Input OpenArrowStream(const std::string& path) {
  const auto open = [path] {
    return Check(arrow::ipc::RecordBatchStreamReader::Open(OpenUserFile(path), IpcOptions()), path);
  };
  const auto read = [path, open](const Targets&) -> BatchSource {
    return [path, stream = open()] { return SourceBatch{Check(stream->Next(), path)}; };
  };
  return {.name = path, .columns = open()->schema()->fields(), .read = read};
}

Input WrapReader(std::shared_ptr<arrow::RecordBatchReader> reader, std::string_view name) {
  const std::shared_ptr<arrow::Schema> schema = reader->schema();
  const auto stream = std::make_shared<Stream>(std::move(reader), name);
  const bool has_rows = stream->ReadAhead(0) > 0;
  const auto read = [stream](const Targets&) -> BatchSource {
    return [stream, position = std::size_t{0}]() mutable {
      return SourceBatch{stream->Batch(position++)};
    };
  };
  Input input{
      .name = std::string(name), .columns = schema->fields(), .read = read, .read_ahead = [stream] {
        return stream->ReadAhead(kReadAheadBytes);
      }};
  input.bare_vectors = schema->num_fields() == 1 && schema->field(0)->name().empty() &&
                       IsListType(*schema->field(0)->type());
  if (input.bare_vectors) input.columns[0] = input.columns[0]->WithName(kBareVectorColumn);
  if (!has_rows && input.columns.empty()) input.rows = 0;
  return input;
}

}  // namespace lakesift::ingest
