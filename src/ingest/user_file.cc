#include "ingest/user_file.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.h"
#include "io/file_system.h"

namespace lakesift::ingest {
namespace {

// Arrow's own ReadAt seeks and then reads, so it moves the position.
class UserFile final : public arrow::io::RandomAccessFile {
 public:
  using Bytes = std::shared_ptr<arrow::Buffer>;

  explicit UserFile(std::unique_ptr<lakesift::InputStream> stream) : stream_(std::move(stream)) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> GetSize() override { return stream_->size(); }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Seek(std::int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<std::int64_t> Read(std::int64_t size, void* out) override {
    ARROW_ASSIGN_OR_RAISE(size, Available(size));
    try {
      stream_->ReadAt(position_, {static_cast<std::uint8_t*>(out), static_cast<std::size_t>(size)});
    } catch (const Error& error) {
      return ToStatus(error);
    }
    position_ += size;
    return size;
  }
  arrow::Result<Bytes> Read(std::int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(size, Available(size));
    ARROW_ASSIGN_OR_RAISE(Bytes bytes, arrow::AllocateBuffer(size));
    ARROW_RETURN_NOT_OK(Read(size, bytes->mutable_data()));
    return bytes;
  }
  arrow::Future<Bytes> ReadAsync(const arrow::io::IOContext& /*context*/, std::int64_t offset,
                                 std::int64_t size) override {
    return arrow::Future<Bytes>::MakeFinished(ReadAt(offset, size));
  }

 private:
  arrow::Result<std::int64_t> Available(std::int64_t size) const {
    if (position_ < 0 || size < 0 || position_ > stream_->size()) {
      return arrow::Status::Invalid("the file is damaged: it points outside itself");
    }
    return std::min(size, stream_->size() - position_);
  }

  std::unique_ptr<lakesift::InputStream> stream_;
  std::int64_t position_ = 0;
};

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> OpenUserFile(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (std::filesystem::is_directory(status)) {
    throw InvalidArgument("{} is a folder; name the files in it", path);
  }
  if (std::filesystem::is_other(status) || (path == "-" && !std::filesystem::exists(status))) {
    throw InvalidArgument("{} is a pipe or a device, which cannot be read twice; save it to a file",
                          path);
  }
  const Location location = Locate(path);
  return std::make_shared<UserFile>(location.file_system->Open(location.path));
}

std::string ReadHead(const std::string& path, std::int64_t size) {
  return Check(OpenUserFile(path)->ReadAt(0, size), path)->ToString();
}

}  // namespace lakesift::ingest
