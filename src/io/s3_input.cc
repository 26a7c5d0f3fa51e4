#include "io/s3_input.h"

#include <aws/s3/S3Client.h>
#include <aws/s3/model/GetObjectRequest.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/context.h"
#include "base/errors.h"
#include "base/text.h"
#include "io/s3_call.h"

namespace lakesift {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;
using Status = Aws::Http::HttpResponseCode;

// Receives a range into its place. It also keeps the start, from which the SDK reads an error.
class RangeSink final : public std::stringbuf {
 public:
  explicit RangeSink(std::span<std::uint8_t> out) : out_(out) {}

  std::size_t received() const { return received_; }
  Aws::IOStream* Restart() {
    str("");
    received_ = 0;
    return Aws::New<Aws::IOStream>("lakesift", this);
  }

 private:
  static constexpr std::size_t kLongestError = 16 << 10;

  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    const auto size = static_cast<std::size_t>(count);
    if (received_ + size > std::max(out_.size(), kLongestError)) return 0;
    if (received_ < kLongestError) std::stringbuf::xsputn(bytes, count);
    if (received_ + size <= out_.size()) std::copy_n(bytes, size, &out_[received_]);
    received_ += size;
    return count;
  }

  std::span<std::uint8_t> out_;
  std::size_t received_ = 0;
};

// Every answer gives the object's size, so opening takes no request.
class S3Input final : public InputStream {
 public:
  S3Input(std::shared_ptr<const FileSystem> files, const S3Connection& connection, std::string path,
          std::int64_t size)
      : files_(std::move(files)), connection_(connection), path_(std::move(path)), size_(size) {}

  std::int64_t size() const override { return size_; }

  void ReadAt(std::int64_t offset, std::span<std::uint8_t> out) const override {
    if (out.empty()) return;
    CheckListedFile(path_, size_, GetRange(offset, out));
    if (offset + std::ssize(out) > size_) {
      throw Corrupt("{} is damaged: it ends before byte {}", path_, offset + std::ssize(out));
    }
  }

 private:
  // Gives the object's size, or nothing if it is missing. Fills `out` only if it is long enough.
  std::optional<std::int64_t> GetRange(std::int64_t offset, std::span<std::uint8_t> out) const {
    S3Call call(connection_, "read", path_, std::ssize(out));
    const std::int64_t end = offset + std::ssize(out);
    const std::string range = fmt::format("{}-{}", offset, end - 1);
    RangeSink sink(out);
    auto request = call.NewRequest<model::GetObjectRequest>();
    request.SetRange("bytes=" + range);
    request.SetResponseStreamFactory([&] { return sink.Restart(); });
    auto outcome = call.Send(&S3Client::GetObject, request);
    if (!outcome.IsSuccess()) {
      if (IsMissingObject(outcome.GetError())) return std::nullopt;
      if (outcome.GetError().GetResponseCode() == Status::REQUESTED_RANGE_NOT_SATISFIABLE) {
        const std::optional<FileVersion> version = files_->Stat(path_);
        if (!version) return std::nullopt;
        if (version->size < end) return version->size;
      }
    }
    const auto result = call.ResultOf(std::move(outcome));
    process_counters.bytes_downloaded += static_cast<std::int64_t>(sink.received());
    // "bytes 0-9/100", or nothing if the whole object was sent.
    const std::string_view sent = result.GetContentRange();
    const std::optional<std::int64_t> size =
        sent.empty() ? result.GetContentLength() : ParseInt64(sent.substr(sent.find('/') + 1));
    const bool is_filled = sink.received() == out.size() &&
                           (sent.empty() ? offset == 0 : sent.starts_with("bytes " + range + "/"));
    if (!size || (*size >= end && !is_filled)) {
      throw call.Failure(fmt::format("the server did not send bytes {}", range));
    }
    return size;
  }

  std::shared_ptr<const FileSystem> files_;  // Owns the connection.
  const S3Connection& connection_;
  std::string path_;
  std::int64_t size_;
};

}  // namespace

std::unique_ptr<InputStream> OpenS3Input(std::shared_ptr<const FileSystem> files,
                                         const S3Connection& connection, std::string path,
                                         std::int64_t size) {
  return std::make_unique<S3Input>(std::move(files), connection, std::move(path), size);
}

}  // namespace lakesift
