// S3 through the AWS SDK that comes with Arrow, because Arrow's file system has no conditional PUT,
// and shows neither an object's ETag nor its size in a GET.
#include "io/s3_file_system.h"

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
#include <pthread.h>

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>

#include "base/context.h"
#include "base/errors.h"
#include "base/text.h"
#include "io/cache.h"
#include "io/create_outcome.h"
#include "io/s3_call.h"
#include "io/s3_input.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;
using Aws::S3::S3Error;
using Status = Aws::Http::HttpResponseCode;

constexpr const char* kBinary = "application/octet-stream";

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

// A small file is one PUT. A larger one goes up in parts, a few at a time.
class S3Output final : public OutputStream {
 public:
  S3Output(std::shared_ptr<FileSystem> files, const S3Connection& connection, std::string path)
      : files_(std::move(files)), connection_(connection), path_(std::move(path)) {}

  ~S3Output() override {
    if (closed_) return;
    try {
      if (upload_id_) AbortUpload();
      if (may_exist_) files_->Remove(path_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): no snapshot names the file.
    }
  }

  void Write(std::string_view bytes) override {
    size_ += std::ssize(bytes);
    while (!bytes.empty()) {
      if (parts_.size() == kPartsAtOnce && parts_.back().size() == PartBytes()) UploadParts();
      if (parts_.empty() || parts_.back().size() == PartBytes()) parts_.emplace_back();
      std::string& part = parts_.back();
      const std::string_view taken = bytes.substr(0, PartBytes() - part.size());
      // Doubling past this point would overshoot the part's size.
      if (part.size() + taken.size() > PartBytes() / 4) part.reserve(PartBytes());
      part += taken;
      bytes.remove_prefix(taken.size());
    }
  }

  std::int64_t size() const override { return size_; }

  void Close() override {
    if (!upload_id_ && parts_.size() <= 1) {
      may_exist_ = true;
      files_->Replace(path_, parts_.empty() ? std::string_view("") : parts_[0]);
    } else {
      UploadParts();
      may_exist_ = true;
      CompleteUpload();
    }
    parts_.clear();
    closed_ = true;
  }

 private:
  // More parts uploaded in parallel are faster, but each is buffered in memory.
  static constexpr std::size_t kPartsAtOnce = 4;
  // Parts start small, to bound that memory, and grow because an object can have only 10,000.
  static constexpr std::size_t kFirstPartBytes = 8 << 20;
  static constexpr std::size_t kPartsPerDoubling = 1000;

  std::size_t PartBytes() const { return kFirstPartBytes << (etags_.size() / kPartsPerDoubling); }

  void StartUpload() {
    S3Call call(connection_, "write", path_);
    auto request = call.NewRequest<model::CreateMultipartUploadRequest>();
    request.SetContentType(kBinary);
    const auto started = call.ResultOf(call.Send(&S3Client::CreateMultipartUpload, request));
    upload_id_ = started.GetUploadId();
  }

  void UploadParts() {
    if (!upload_id_) StartUpload();
    const std::size_t first = etags_.size();
    etags_.resize(first + parts_.size());
    ParallelFor(parts_.size(), [&](std::size_t i) {
      S3Call call(connection_, "write", path_, std::ssize(parts_[i]));
      auto request = call.NewRequest<model::UploadPartRequest>();
      request.WithUploadId(upload_id_.value()).WithPartNumber(static_cast<int>(first + i) + 1);
      const auto part = call.ResultOf(call.Send(
          [&](const S3Client& client) { return client.UploadPart(WithBody(request, parts_[i])); }));
      etags_[first + i] = part.GetETag();
    });
    parts_.clear();
  }

  void CompleteUpload() const {
    S3Call call(connection_, "write", path_);
    model::CompletedMultipartUpload parts;
    for (int number = 0; const std::string& etag : etags_) {
      parts.AddParts(model::CompletedPart().WithPartNumber(++number).WithETag(etag));
    }
    auto request = call.NewRequest<model::CompleteMultipartUploadRequest>();
    request.WithUploadId(upload_id_.value()).WithMultipartUpload(std::move(parts));
    const auto outcome = call.Send(&S3Client::CompleteMultipartUpload, request);
    // A try whose answer was lost may have ended the upload, and an answer that starts well may
    // still report a failure. The object itself settles both.
    if (const auto version = files_->Stat(path_); version && version->size == size_) return;
    throw outcome.IsSuccess() ? call.Failure("the server did not put its parts together")
                              : call.Failure(outcome.GetError());
  }

  void AbortUpload() const {
    S3Call call(connection_, "abort the upload of", path_);
    auto request = call.NewRequest<model::AbortMultipartUploadRequest>();
    request.SetUploadId(upload_id_.value());
    const auto outcome = call.Send(&S3Client::AbortMultipartUpload, request);
    if (!outcome.IsSuccess() && !IsMissingObject(outcome.GetError())) {
      throw call.Failure(outcome.GetError());
    }
  }

  std::shared_ptr<FileSystem> files_;  // Owns the connection.
  const S3Connection& connection_;
  std::string path_;
  std::vector<std::string> parts_;  // Not yet sent.
  std::vector<std::string> etags_;
  std::optional<std::string> upload_id_;
  std::int64_t size_ = 0;
  bool may_exist_ = false;
  bool closed_ = false;
};

// Cached values read on through the file system that they came from. So all settings count: a table
// opened with a new token must not be served through one that has expired. A source's
// keys do not count, since it renews them.
std::string Digest(const S3Settings& settings) {
  const auto& [endpoint, region, profile, access_key, secret_key, token, path_style, attempts,
               timeout, proxy, ca_bundle, store, uses_default_chain, key_source] = settings;
  const CacheOwner digest =
      CacheOwner()
          .With(endpoint)
          .With(region)
          .With(profile)
          .With(access_key)
          .With(secret_key)
          .With(token)
          .With(path_style ? 1 + static_cast<int>(*path_style) : 0)
          .With(attempts)
          .With(timeout.count())
          .With(ca_bundle)
          .With(static_cast<int>(store))
          .With(static_cast<int>(uses_default_chain))
          .With(key_source.id())
          .With(proxy ? fmt::format("{} {} {} {} {}", proxy->uses_tls, proxy->host, proxy->port,
                                    proxy->user, proxy->password)
                      : "");
  return fmt::format("{:x}", digest.high ^ digest.low);
}

// From the answer to a HEAD or a GET.
FileVersion VersionOf(const auto& result) {
  const auto written = static_cast<std::uint64_t>(result.GetLastModified().Millis());
  return {result.GetContentLength(), CacheOwner().With(result.GetETag()).With(written).low};
}

// In the cache, it records that a store has passed CheckConditionalPut.
struct ConditionalPutWorks {
  static constexpr bool kProtected = true;

  static std::size_t bytes() { return 0; }
};

class S3 final : public FileSystem, public std::enable_shared_from_this<S3> {
 public:
  explicit S3(const S3Settings& settings) : connection_(settings), service_(Digest(settings)) {}

  std::unique_ptr<InputStream> Open(const std::string& path) const override {
    const std::optional<FileVersion> version = Stat(path);
    if (!version) throw NotFound("there is no file {}", path);
    return OpenListed(path, version->size);
  }

  std::unique_ptr<InputStream> OpenListed(const std::string& path,
                                          std::int64_t size) const override {
    if (size == kUnknownSize) return FileSystem::OpenListed(path, size);
    return OpenS3Input(shared_from_this(), connection_, path, size);
  }

  std::optional<FileVersion> Stat(const std::string& path) const override {
    S3Call call(connection_, "look at", path);
    const auto request = call.NewRequest<model::HeadObjectRequest>();
    auto outcome = call.Send(&S3Client::HeadObject, request);
    if (!outcome.IsSuccess() && IsMissingObject(outcome.GetError())) return std::nullopt;
    return VersionOf(call.ResultOf(std::move(outcome)));
  }

  std::optional<std::string> ReadIfExists(const std::string& path) const override {
    std::optional<VersionedContent> read = ReadWithVersion(path);
    return read ? std::optional(std::move(read->content)) : std::nullopt;
  }

  std::optional<VersionedContent> ReadWithVersion(const std::string& path) const override {
    S3Call call(connection_, "read", path);
    const auto request = call.NewRequest<model::GetObjectRequest>();
    auto outcome = call.Send(&S3Client::GetObject, request);
    if (!outcome.IsSuccess() && IsMissingObject(outcome.GetError())) return std::nullopt;
    const auto result = call.ResultOf(std::move(outcome));
    std::ostringstream content;
    content << result.GetBody().rdbuf();
    VersionedContent read{std::move(content).str(), VersionOf(result)};
    read.version.size = std::ssize(read.content);  // A chunked answer does not state it.
    process_counters.bytes_downloaded += read.version.size;
    return read;
  }

  std::vector<std::string> List(const std::string& folder) const override {
    std::vector<std::string> names;
    for (TreeEntry& entry : ListObjects(folder, /*is_recursive=*/false)) {
      names.push_back(std::move(entry.path));
    }
    return names;
  }

  std::vector<TreeEntry> ListTree(const std::string& root) const override {
    return ListObjects(root, /*is_recursive=*/true);
  }

  // OSS ignores If-None-Match, and its own way to create a file only once has not been tested.
  void CheckWritable(const std::string& path) const override {
    if (connection_.settings().store != Store::kOss) return;
    throw Unsupported("cannot write to {}: lakesift only reads oss:// locations", path);
  }

  std::unique_ptr<OutputStream> Create(const std::string& path) override {
    CheckWritable(path);
    return std::make_unique<S3Output>(shared_from_this(), connection_, path);
  }

  void PrepareToCreateIn(const std::string& folder) override {
    CheckWritable(folder);
    // Snapshots, schemas and tags are in folders side by side, so this is once for a table.
    const std::string table = folder.substr(0, folder.rfind('/'));
    Cache::Global().GetOrLoad<ConditionalPutWorks>({CacheOwner().With(service_).With(table)}, [&] {
      CheckConditionalPut(folder);
      return ConditionalPutWorks();
    });
  }

  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    PrepareToCreateIn(path.substr(0, path.rfind('/')));
    return PutIfAbsent(path, content);
  }

  void Replace(const std::string& path, std::string_view content) override {
    CheckWritable(path);
    S3Call call(connection_, "write", path, std::ssize(content));
    const auto request = call.NewRequest<model::PutObjectRequest>();
    call.ResultOf(call.Send(
        [&](const S3Client& client) { return client.PutObject(WithBody(request, content)); }));
  }

  void Remove(const std::string& path) override {
    CheckWritable(path);
    S3Call call(connection_, "remove", path);
    const auto request = call.NewRequest<model::DeleteObjectRequest>();
    const auto outcome = call.Send(&S3Client::DeleteObject, request);
    if (!outcome.IsSuccess() && !IsMissingObject(outcome.GetError())) {
      throw call.Failure(outcome.GetError());
    }
  }

  void RemoveEmptyFolder(const std::string& root, const std::string& path) override {
    Remove(fmt::format("{}/{}/", root, path));
  }

  bool is_remote() const override { return true; }
  std::string_view service() const override { return service_; }
  std::string_view server() const override { return connection_.settings().endpoint; }

 private:
  std::vector<TreeEntry> ListObjects(const std::string& folder, bool is_recursive) const {
    S3Call call(connection_, "list", folder);
    const S3Object object(folder);
    const std::string prefix = object.key.empty() ? "" : object.key + "/";
    model::ListObjectsV2Request request;
    request.WithBucket(object.bucket).WithPrefix(prefix);
    if (!is_recursive) request.SetDelimiter("/");
    std::vector<TreeEntry> entries;
    const auto add = [&](std::string_view key, std::int64_t size, std::int64_t modified_millis) {
      const bool is_folder = key.ends_with('/');
      if (is_folder) key.remove_suffix(1);
      // Some writers mark the folder itself with an empty object.
      if (key.size() <= prefix.size()) return;
      entries.push_back({std::string(key.substr(prefix.size())),
                         is_folder ? TreeEntry::Kind::kFolder : TreeEntry::Kind::kFile, size,
                         modified_millis});
    };
    for (;;) {
      const auto page = call.ResultOf(call.Send(&S3Client::ListObjectsV2, request));
      for (const auto& entry : page.GetContents()) {
        // A file whose time is not given must not pass for an old one.
        const Aws::Utils::DateTime& time = entry.GetLastModified();
        const bool has_time = time.WasParseSuccessful() && time.Millis() > 0;
        add(entry.GetKey(), entry.GetSize(), has_time ? time.Millis() : INT64_MAX);
      }
      for (const auto& entry : page.GetCommonPrefixes()) add(entry.GetPrefix(), 0, 0);
      if (!page.GetIsTruncated()) return entries;
      const std::string& token = page.GetNextContinuationToken();
      if (token.empty() || token == request.GetContinuationToken()) {
        throw call.Failure("the server does not say where its list goes on");
      }
      request.SetContinuationToken(token);
    }
  }

  // False if the name is taken, which may be by this very call: the HTTP library silently repeats a
  // request whose connection closed without an answer. Throws CreateRefused if no try can have
  // created it.
  bool PutIfAbsent(const std::string& path, std::string_view content) {
    S3Call call(connection_, "create", path);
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

  // Some stores and gateways ignore If-None-Match, and would let one commit overwrite another. This
  // tries to overwrite a scratch object in `folder`, under a name that Paimon's readers skip.
  void CheckConditionalPut(const std::string& folder) {
    const std::string scratch = fmt::format("{}/.{}.tmp", folder, NewUuid());
    const auto remove_scratch = [&] {
      try {
        Remove(scratch);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a commit needs no right to delete.
      }
    };
    bool was_overwritten = false;
    try {
      // The response proves nothing, since it may be to a retry.
      PutIfAbsent(scratch, "1");
      was_overwritten = PutIfAbsent(scratch, "2");
    } catch (const Error& error) {
      remove_scratch();
      throw CreateRefused(error);
    }
    remove_scratch();
    if (!was_overwritten) return;
    throw CreateRefused(
        Unsupported("cannot commit to {}: its store ignores If-None-Match, so racing writers could "
                    "overwrite each other's commits; write to a store that has conditional writes",
                    folder));
  }

  S3Connection connection_;
  std::string service_;
};

struct Instances {
  static Instances& Global() {
    static auto* const kInstance = [] {
      const auto unlock = [] { Global().mutex.unlock(); };
      pthread_atfork([] { Global().mutex.lock(); }, unlock, unlock);
      return new Instances();
    }();
    return *kInstance;
  }

  std::mutex mutex;
  std::map<S3Settings, std::weak_ptr<FileSystem>> by_settings;
};

}  // namespace

std::shared_ptr<FileSystem> S3FileSystem(const S3Settings& settings) {
  const S3Settings complete = WithProfileAndNetwork(settings);
  auto& [mutex, by_settings] = Instances::Global();
  const std::scoped_lock lock(mutex);
  std::erase_if(by_settings, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<FileSystem> files = by_settings[complete].lock();
  if (files == nullptr) by_settings[complete] = files = std::make_shared<S3>(complete);
  return files;
}

}  // namespace lakesift
