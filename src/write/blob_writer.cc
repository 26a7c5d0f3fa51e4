#include "write/blob_writer.h"

#include <arrow/array.h>
#include <arrow/builder.h>

#include <utility>

#include "base/errors.h"
#include "types/arrow_types.h"
#include "write/file_options.h"

namespace lakesift {

BlobColumnWriter::BlobColumnWriter(const Schema& schema, const Field& field,
                                   std::function<NamedOutput()> create)
    : column_(field.name),
      schema_id_(schema.id),
      target_size_(schema.ByteSizeOption("blob.target-file-size", TargetFileSize(schema))),
      create_(std::move(create)) {}

void BlobColumnWriter::Add(const arrow::Array& values, std::int64_t offset, std::int64_t count,
                           Context& context) {
  const auto& blobs = static_cast<const arrow::LargeBinaryArray&>(values);
  for (std::int64_t row = offset; row < offset + count; ++row) {
    if (blobs.IsNull(row)) {
      OpenFile().AddNull();
      continue;
    }
    context.CheckCancelled();
    // Only a value starts the next file, so that none holds just the rows after the last value.
    if (file_ && file_->size() >= target_size_) CloseFile();
    OpenFile().AddValue(blobs.GetView(row));
  }
}

void BlobColumnWriter::AddUnchanged(std::int64_t count) {
  for (; count > 0; --count) OpenFile().AddUnchanged();
}

std::vector<DataFileMeta> BlobColumnWriter::Finish() {
  if (file_) CloseFile();
  return std::exchange(closed_, {});
}

BlobFileWriter& BlobColumnWriter::OpenFile() {
  if (file_) return *file_;
  NamedOutput output = create_();
  name_ = std::move(output.name);
  return file_.emplace(std::move(output.stream));
}

void BlobColumnWriter::CloseFile() {
  file_->Close();
  closed_.push_back({.file_name = name_,
                     .file_size = file_->size(),
                     .row_count = file_->row_count(),
                     .schema_id = schema_id_,
                     .write_cols = std::vector{column_}});
  file_.reset();
}

std::shared_ptr<arrow::Array> DescriptorsAsBytes(const arrow::Array& values, const Field& field) {
  const std::string subject = fmt::format("column \"{}\"", field.name);
  arrow::BinaryBuilder bytes;
  for (const auto value : static_cast<const arrow::LargeBinaryArray&>(values)) {
    if (value && !IsBlobDescriptor(*value)) {
      throw InvalidArgument(
          "{} is a blob-descriptor-field, but a value of {} bytes is not a serialised "
          "BlobDescriptor",
          subject, value->size());
    }
    ThrowIfFailed(value ? bytes.Append(*value) : bytes.AppendNull(), ErrorKind::kInvalidArgument,
                  subject);
  }
  return ValueOrThrow(bytes.Finish(), ErrorKind::kInternal, subject);
}

}  // namespace lakesift
