#include "samples.h"

#include <arrow/ipc/writer.h>

#include "base/errors.h"
#include "support/sample_columns.h"

namespace lakesift::fuzz {
namespace {

using parquet::Encoding;
using sample::Ok;
using Properties = parquet::WriterProperties::Builder;

std::vector<Encoding::type> RareEncodings(TypeKind kind) {
  switch (kind) {
    case TypeKind::kBoolean:
      return {Encoding::RLE};
    case TypeKind::kInt:
    case TypeKind::kBigInt:
      return {Encoding::DELTA_BINARY_PACKED};
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return {Encoding::BYTE_STREAM_SPLIT};
    case TypeKind::kDecimal:
      return {Encoding::BYTE_STREAM_SPLIT, Encoding::DELTA_BYTE_ARRAY};
    case TypeKind::kString:
      return {Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY};
    default:
      return {};
  }
}

}  // namespace

const Schema& SampleSchema() {
  static const Schema kSchema{.fields = sample::AllTypes()};
  return kSchema;
}

const std::shared_ptr<arrow::RecordBatch>& SampleRows() {
  static const auto kRows = sample::RandomBatch(SampleSchema().fields, 70);
  return kRows;
}

std::vector<std::string> ParquetFilesOf(const Field& field, int rows) {
  const auto batch = sample::BatchOf({field}, {SampleRows()->column(field.id)->Slice(0, rows)});
  std::vector<std::string> files;
  parquet::ArrowWriterProperties::Builder arrow_properties;
  const auto write = [&](Properties* properties) {
    properties->disable_statistics()->data_pagesize(16)->write_batch_size(rows / 2);
    files.push_back(sample::WriteWithArrow(batch, properties, arrow_properties.build()));
  };
  write(Properties().disable_write_page_index());
  write(Properties().disable_dictionary()->enable_write_page_index()->data_page_version(
      parquet::ParquetDataPageVersion::V2));
  for (const Encoding::type encoding : RareEncodings(field.type.kind)) {
    write(Properties().disable_dictionary()->encoding(encoding));
  }
  arrow_properties.enable_deprecated_int96_timestamps()->disable_compliant_nested_types();
  write(
      Properties()
          .disable_dictionary()
          ->disable_write_page_index()
          ->enable_store_decimal_as_integer()
          ->max_row_group_length(rows - 1)
          ->compression(field.id % 2 == 0 ? arrow::Compression::SNAPPY : arrow::Compression::ZSTD));
  return files;
}

std::string WriteAs(ArrowFormat format, const std::shared_ptr<arrow::RecordBatch>& batch) {
  if (format == ArrowFormat::kParquet) {
    return sample::WriteWithArrow(batch, Properties().disable_statistics());
  }
  const auto sink = Ok(arrow::io::BufferOutputStream::Create());
  const auto writer =
      Ok(format == ArrowFormat::kStream ? arrow::ipc::MakeStreamWriter(sink, batch->schema())
                                        : arrow::ipc::MakeFileWriter(sink, batch->schema()));
  Ok(writer->WriteRecordBatch(*batch));
  Ok(writer->Close());
  return Ok(sink->Finish())->ToString();
}

void ReadAllRows(const ColumnFile& column, const Field& field, std::int64_t row_count,
                 Context& context) {
  const auto read = [&](FileRange rows) {
    const auto array = column.Read(rows, context);
    LAKESIFT_CHECK(array->length() == rows.end - rows.begin);
    LAKESIFT_CHECK(array->type()->Equals(ToArrowType(field.type)) && array->ValidateFull().ok());
  };
  for (std::int64_t row = 0; row < row_count; row = column.ChunkAt(row).end) {
    const FileRange chunk = column.ChunkAt(row);
    read({chunk.end - 1, chunk.end});
    read(column.PieceAt(row));
    read(chunk);
  }
}

}  // namespace lakesift::fuzz
