#include "io/s3_requests.h"

#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <algorithm>
#include <sstream>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "io/cache.h"
#include "io/create_outcome.h"
#include "io/remote_wait.h"
#include "io/s3_errors.h"

namespace lakesift {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;
using Aws::S3::S3Error;
using Status = Aws::Http::HttpResponseCode;

constexpr const char* kBinary = "application/octet-stream";

// One request about one path, with its retries.
class Call {
 public:
  Call(const S3Connection& connection, const char* action, const std::string& path)
      : connection_(connection), client_(connection.Client()), action_(action), path_(path) {}

  template <typename Request>
  Request NewRequest() const {
    const S3Object object(path_);
    Request request;
    request.SetBucket(object.bucket);
    request.SetKey(object.key);
    return request;
  }

  // `attempt` takes the client and returns an outcome. Gives the last one.
  template <typename Attempt>
  auto Send(const Attempt& attempt) {
    const RemoteWait wait;
    for (tries_ = 1;; ++tries_) {
      auto outcome = attempt(*client_);
      if (outcome.IsSuccess() || !IsTransient(outcome.GetError()) ||
          tries_ == connection_.settings().attempts) {
        return outcome;
      }
      std::this_thread::sleep_for(PauseAfter(outcome.GetError(), tries_));
    }
  }

  template <typename Outcome>
  auto ResultOf(Outcome outcome) const {
    if (!outcome.IsSuccess()) throw Failure(outcome.GetError());
    return outcome.GetResultWithOwnership();
  }

  Error Failure(std::string_view cause, ErrorKind kind = ErrorKind::kIo) const {
    const S3Settings& settings = connection_.settings();
    std::string route = settings.endpoint.empty() ? "" : " at " + settings.endpoint;
    if (const auto& proxy = settings.proxy) {
      route += fmt::format(" through the proxy {}:{}", proxy->host, proxy->port);
    }
    return {kind, fmt::format("cannot {} {}{}{}: {}", action_, path_, route,
                              tries_ > 1 ? fmt::format(" in {} tries", tries_) : "",
                              connection_.WithoutSecrets(std::string(cause)))};
  }

  Error Failure(const S3Error& error) const {
    if (IsMissingBucket(error)) return Failure("there is no such bucket", ErrorKind::kNotFound);
    return Failure(DescribeFailure(error, connection_));
  }

 private:
  const S3Connection& connection_;
  std::shared_ptr<S3Client> client_;
  const char* action_;
  const std::string& path_;
  int tries_ = 0;
};

// Sends bytes without copying them.
class RequestBody final : public Aws::IOStream {
 public:
  explicit RequestBody(std::string_view content)
      : Aws::IOStream(nullptr),
        bytes_(reinterpret_cast<unsigned char*>(const_cast<char*>(content.data())),
               content.size()) {
    rdbuf(&bytes_);
  }

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf bytes_;
};

template <typename Request>
Request WithBody(Request request, std::string_view content) {
  request.SetBody(std::make_shared<RequestBody>(content));
  request.SetContentLength(std::ssize(content));
  request.SetContentType(kBinary);
  // Object Lock requires a checksum, and stores other than Amazon's know only this one. Directory
  // buckets have neither the lock nor the header.
  if (!request.GetBucket().ends_with("--x-s3")) {
    using Aws::Utils::HashingUtils;
    RequestBody body(content);
    request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(body)));
  }
  return request;
}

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

}  // namespace

std::optional<FileVersion> S3Requests::Head(const std::string& path) const {
  Call call(connection_, "look at", path);
  const auto request = call.NewRequest<model::HeadObjectRequest>();
  auto outcome = call.Send([&](const S3Client& client) { return client.HeadObject(request); });
  if (!outcome.IsSuccess() && IsMissingObject(outcome.GetError())) return std::nullopt;
  const auto head = call.ResultOf(std::move(outcome));
  const auto written = static_cast<std::uint64_t>(head.GetLastModified().Millis());
  return FileVersion{head.GetContentLength(), CacheOwner().With(head.GetETag()).With(written).low};
}

std::optional<std::string> S3Requests::Get(const std::string& path) const {
  Call call(connection_, "read", path);
  const auto request = call.NewRequest<model::GetObjectRequest>();
  auto outcome = call.Send([&](const S3Client& client) { return client.GetObject(request); });
  if (!outcome.IsSuccess() && IsMissingObject(outcome.GetError())) return std::nullopt;
  std::ostringstream content;
  content << call.ResultOf(std::move(outcome)).GetBody().rdbuf();
  return std::move(content).str();
}

std::optional<std::int64_t> S3Requests::GetRange(const std::string& path, std::int64_t offset,
                                                 std::span<std::uint8_t> out) const {
  Call call(connection_, "read", path);
  const std::int64_t end = offset + std::ssize(out);
  const std::string range = fmt::format("{}-{}", offset, end - 1);
  RangeSink sink(out);
  auto request = call.NewRequest<model::GetObjectRequest>();
  request.SetRange("bytes=" + range);
  request.SetResponseStreamFactory([&] { return sink.Restart(); });
  auto outcome = call.Send([&](const S3Client& client) { return client.GetObject(request); });
  if (!outcome.IsSuccess()) {
    if (IsMissingObject(outcome.GetError())) return std::nullopt;
    if (outcome.GetError().GetResponseCode() == Status::REQUESTED_RANGE_NOT_SATISFIABLE) {
      const std::optional<FileVersion> version = Head(path);
      if (!version) return std::nullopt;
      if (version->size < end) return version->size;
    }
  }
  const auto result = call.ResultOf(std::move(outcome));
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

std::vector<std::string> S3Requests::List(const std::string& folder) const {
  Call call(connection_, "list", folder);
  const S3Object object(folder);
  const std::string prefix = object.key.empty() ? "" : object.key + "/";
  model::ListObjectsV2Request request;
  request.WithBucket(object.bucket).WithPrefix(prefix).WithDelimiter("/");
  std::vector<std::string> names;
  const auto add = [&](std::string_view key) {
    if (key.ends_with('/')) key.remove_suffix(1);
    // Some writers mark the folder itself with an empty object.
    if (key.size() > prefix.size()) names.emplace_back(key.substr(prefix.size()));
  };
  for (;;) {
    const auto page = call.ResultOf(
        call.Send([&](const S3Client& client) { return client.ListObjectsV2(request); }));
    for (const auto& entry : page.GetContents()) add(entry.GetKey());
    for (const auto& entry : page.GetCommonPrefixes()) add(entry.GetPrefix());
    if (!page.GetIsTruncated()) return names;
    const std::string& token = page.GetNextContinuationToken();
    if (token.empty() || token == request.GetContinuationToken()) {
      throw call.Failure("the server does not say where its list goes on");
    }
    request.SetContinuationToken(token);
  }
}

void S3Requests::Put(const std::string& path, std::string_view content) const {
  Call call(connection_, "write", path);
  const auto request = call.NewRequest<model::PutObjectRequest>();
  call.ResultOf(call.Send(
      [&](const S3Client& client) { return client.PutObject(WithBody(request, content)); }));
}

bool S3Requests::PutIfAbsent(const std::string& path, std::string_view content) const {
  Call call(connection_, "create", path);
  auto request = call.NewRequest<model::PutObjectRequest>();
  request.SetIfNoneMatch("*");
  std::int64_t bytes_sent = 0;
  request.SetDataSentEventHandler(
      [&](const auto* /*request*/, auto bytes) { bytes_sent += bytes; });
  bool may_have_landed = false;
  const auto outcome = call.Send([&](const S3Client& client) {
    bytes_sent = 0;
    auto tried = client.PutObject(WithBody(request, content));
    // Only the bytes show that libcurl sent it again, in which case the answer is to the repeat.
    const bool was_resent = bytes_sent > std::ssize(content);
    if (tried.IsSuccess() || was_resent || !IsRefusal(tried.GetError())) may_have_landed = true;
    return tried;
  });
  if (outcome.IsSuccess()) return true;
  const S3Error& error = outcome.GetError();
  if (error.GetResponseCode() == Status::PRECONDITION_FAILED) return false;
  if (may_have_landed) throw call.Failure(error);
  if (error.GetResponseCode() == Status::NOT_IMPLEMENTED) {
    throw CreateRefused(call.Failure(DescribeFailure(error, connection_) +
                                     "; a commit needs a store that supports If-None-Match"));
  }
  throw CreateRefused(call.Failure(error));
}

void S3Requests::Delete(const std::string& path) const {
  Call call(connection_, "remove", path);
  const auto request = call.NewRequest<model::DeleteObjectRequest>();
  const auto outcome =
      call.Send([&](const S3Client& client) { return client.DeleteObject(request); });
  if (!outcome.IsSuccess() && !IsMissingObject(outcome.GetError())) {
    throw call.Failure(outcome.GetError());
  }
}

S3Requests::Upload S3Requests::StartUpload(const std::string& path) const {
  Call call(connection_, "write", path);
  auto request = call.NewRequest<model::CreateMultipartUploadRequest>();
  request.SetContentType(kBinary);
  const auto started = call.ResultOf(
      call.Send([&](const S3Client& client) { return client.CreateMultipartUpload(request); }));
  return {path, started.GetUploadId()};
}

std::string S3Requests::UploadPart(const Upload& upload, int number,
                                   std::string_view content) const {
  Call call(connection_, "write", upload.path);
  auto request = call.NewRequest<model::UploadPartRequest>();
  request.WithUploadId(upload.id).WithPartNumber(number);
  const auto part = call.ResultOf(call.Send(
      [&](const S3Client& client) { return client.UploadPart(WithBody(request, content)); }));
  return part.GetETag();
}

void S3Requests::CompleteUpload(const Upload& upload, std::span<const std::string> etags,
                                std::int64_t size) const {
  Call call(connection_, "write", upload.path);
  model::CompletedMultipartUpload parts;
  for (int number = 0; const std::string& etag : etags) {
    parts.AddParts(model::CompletedPart().WithPartNumber(++number).WithETag(etag));
  }
  auto request = call.NewRequest<model::CompleteMultipartUploadRequest>();
  request.WithUploadId(upload.id).WithMultipartUpload(std::move(parts));
  const auto outcome =
      call.Send([&](const S3Client& client) { return client.CompleteMultipartUpload(request); });
  // A try whose answer was lost may have ended the upload, and an answer that starts well may still
  // report a failure. The object itself settles both.
  if (const auto version = Head(upload.path); version && version->size == size) return;
  throw outcome.IsSuccess() ? call.Failure("the server did not put its parts together")
                            : call.Failure(outcome.GetError());
}

void S3Requests::AbortUpload(const Upload& upload) const {
  Call call(connection_, "abort the upload of", upload.path);
  auto request = call.NewRequest<model::AbortMultipartUploadRequest>();
  request.SetUploadId(upload.id);
  const auto outcome =
      call.Send([&](const S3Client& client) { return client.AbortMultipartUpload(request); });
  if (!outcome.IsSuccess() && !IsMissingObject(outcome.GetError())) {
    throw call.Failure(outcome.GetError());
  }
}

}  // namespace lakesift
