#include "io/s3_file_system.h"

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "io/cache.h"
#include "io/create_outcome.h"
#include "io/s3_requests.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

using Requests = std::shared_ptr<const S3Requests>;

// Every answer gives the object's size, so opening takes no request.
class S3Input final : public InputStream {
 public:
  S3Input(Requests requests, std::string path, std::int64_t size)
      : requests_(std::move(requests)), path_(std::move(path)), size_(size) {}

  std::int64_t size() const override { return size_; }

  void ReadAt(std::int64_t offset, std::span<std::uint8_t> out) const override {
    if (out.empty()) return;
    const std::optional<std::int64_t> found = requests_->GetRange(path_, offset, out);
    CheckListedFile(path_, size_, found);
    if (offset + std::ssize(out) > size_) {
      throw Corrupt("{} is damaged: it ends before byte {}", path_, offset + std::ssize(out));
    }
  }

 private:
  Requests requests_;
  std::string path_;
  std::int64_t size_;
};

// A small file is one PUT. A larger one goes up in parts, a few at a time.
class S3Output final : public OutputStream {
 public:
  S3Output(Requests requests, std::string path)
      : requests_(std::move(requests)), path_(std::move(path)) {}

  ~S3Output() override {
    if (closed_) return;
    try {
      if (upload_) requests_->AbortUpload(*upload_);
      if (may_exist_) requests_->Delete(path_);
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
    if (!upload_ && parts_.size() <= 1) {
      may_exist_ = true;
      requests_->Put(path_, parts_.empty() ? std::string_view("") : parts_[0]);
    } else {
      UploadParts();
      may_exist_ = true;
      requests_->CompleteUpload(upload_.value(), etags_, size_);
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

  void UploadParts() {
    if (!upload_) upload_ = requests_->StartUpload(path_);
    const std::size_t first = etags_.size();
    etags_.resize(first + parts_.size());
    ParallelFor(parts_.size(), [&](std::size_t i) {
      etags_[first + i] =
          requests_->UploadPart(*upload_, static_cast<int>(first + i) + 1, parts_[i]);
    });
    parts_.clear();
  }

  Requests requests_;
  std::string path_;
  std::vector<std::string> parts_;  // Not yet sent.
  std::vector<std::string> etags_;
  std::optional<S3Requests::Upload> upload_;
  std::int64_t size_ = 0;
  bool may_exist_ = false;
  bool closed_ = false;
};

// Cached values read on through the file system that they came from. So all settings count: a table
// opened with a new token must not be served through one that has expired.
std::string Digest(const S3Settings& settings) {
  const auto& [endpoint, region, profile, access_key, secret_key, token, path_style, attempts,
               timeout, proxy, ca_bundle] = settings;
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
          .With(proxy ? fmt::format("{} {} {} {} {}", proxy->uses_tls, proxy->host, proxy->port,
                                    proxy->user, proxy->password)
                      : "");
  return fmt::format("{:x}", digest.high ^ digest.low);
}

// In the cache, it records that a store has passed CheckConditionalPut.
struct ConditionalPutWorks {
  static std::size_t bytes() { return 0; }
};

// Some stores and gateways ignore If-None-Match, and would let one commit overwrite another. This
// tries to overwrite a scratch object in `folder`, under a name that Paimon's readers skip.
void CheckConditionalPut(const Requests& requests, const std::string& folder) {
  const std::string scratch = fmt::format("{}/.{}.tmp", folder, NewUuid());
  const auto remove_scratch = [&] {
    try {
      requests->Delete(scratch);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a commit needs no right to delete.
    }
  };
  bool was_overwritten = false;
  try {
    // The response proves nothing, since it may be to a retry.
    requests->PutIfAbsent(scratch, "1");
    was_overwritten = requests->PutIfAbsent(scratch, "2");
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

class S3 final : public FileSystem {
 public:
  explicit S3(const S3Settings& settings)
      : requests_(std::make_shared<const S3Requests>(settings)), service_(Digest(settings)) {}

  std::unique_ptr<InputStream> Open(const std::string& path) const override {
    const std::optional<FileVersion> version = Stat(path);
    if (!version) throw NotFound("there is no file {}", path);
    return OpenListed(path, version->size);
  }

  std::unique_ptr<InputStream> OpenListed(const std::string& path,
                                          std::int64_t size) const override {
    if (size == kUnknownSize) return FileSystem::OpenListed(path, size);
    return std::make_unique<S3Input>(requests_, path, size);
  }

  std::optional<FileVersion> Stat(const std::string& path) const override {
    return requests_->Head(path);
  }

  std::optional<std::string> ReadIfExists(const std::string& path) const override {
    return requests_->Get(path);
  }

  std::vector<std::string> List(const std::string& folder) const override {
    return requests_->List(folder);
  }

  std::unique_ptr<OutputStream> Create(const std::string& path) override {
    return std::make_unique<S3Output>(requests_, path);
  }

  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    // Snapshots, schemas and tags are in folders side by side, so this is once for a table.
    const std::string folder = path.substr(0, path.rfind('/'));
    const std::string table = folder.substr(0, folder.rfind('/'));
    Cache::Global().GetOrLoad<ConditionalPutWorks>({CacheOwner().With(service_).With(table)}, [&] {
      CheckConditionalPut(requests_, folder);
      return ConditionalPutWorks();
    });
    return requests_->PutIfAbsent(path, content);
  }

  void Replace(const std::string& path, std::string_view content) override {
    requests_->Put(path, content);
  }

  void Remove(const std::string& path) override { requests_->Delete(path); }

  bool is_remote() const override { return true; }
  std::string_view service() const override { return service_; }

 private:
  Requests requests_;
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
