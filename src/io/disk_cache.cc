#include "io/disk_cache.h"

#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "io/descriptor.h"
#include "io/disk_eviction.h"
#include "io/local_path.h"
#include "io/machine.h"

namespace lakesift {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kOwnFolder = 0700;
constexpr mode_t kOwnFile = 0600;
// A writer that finds the ledger locked for longer, as by a stopped process, caches nothing.
constexpr std::chrono::milliseconds kLongestWait{500};

struct Shared {
  // A fork waits for the locks, so that no child inherits a locked ledger.
  static Shared& Global() {
    static auto* const kInstance = [] {
      const auto unlock = [] {
        Global().current_mutex.unlock();
        Global().write_mutex.unlock();
      };
      pthread_atfork([] { std::lock(Global().write_mutex, Global().current_mutex); }, unlock,
                     unlock);
      return new Shared();
    }();
    return *kInstance;
  }

  std::mutex current_mutex;
  std::shared_ptr<const DiskCache> current;
  std::mutex write_mutex;
  std::chrono::steady_clock::time_point found_stuck;  // The ledger. Under `write_mutex`.
  std::atomic<int> last_warning{0};
};

int MakeOwnFolders(const fs::path& folder) {
  if (mkdir(folder.c_str(), kOwnFolder) == 0 || errno == EEXIST) return 0;
  if (errno != ENOENT || folder == folder.parent_path()) return errno;
  if (const int code = MakeOwnFolders(folder.parent_path()); code != 0) return code;
  return mkdir(folder.c_str(), kOwnFolder) == 0 || errno == EEXIST ? 0 : errno;
}

// The count, and its complement as a check.
using StoredCount = std::array<std::int64_t, 2>;

std::optional<std::int64_t> ReadCount(const Descriptor& ledger) {
  StoredCount stored{};
  const bool is_sound = pread(ledger.get(), stored.data(), sizeof(stored), 0) == sizeof(stored) &&
                        stored[0] >= 0 && stored[0] == ~stored[1];
  return is_sound ? std::optional(stored[0]) : std::nullopt;
}

}  // namespace

// The count of the bytes in use, and the lock that every writer holds. Bytes are counted before
// they are written, so a kill leaves the count too high, until an eviction lists them all.
class DiskCache::Ledger {
 public:
  explicit Ledger(const DiskCache& cache)
      : cache_(cache),
        lock_(Shared::Global().write_mutex),
        file_(cache.folder_ + "/ledger", O_RDWR | O_CREAT | O_NOFOLLOW, kOwnFile),
        error_(file_.is_open() ? Lock() : errno) {}

  // Makes room for so many more bytes, and counts them. Returns 0 or an errno.
  int Reserve(std::int64_t bytes) const {
    if (error_ != 0) return error_;
    std::optional<std::int64_t> used = ReadCount(file_);
    if (!used || *used > cache_.capacity_ - bytes)
      used = EvictDownTo(cache_.folder_, used, cache_.capacity_ - bytes);
    return Store(*used + bytes);
  }

  void Refund(std::int64_t bytes) const {
    if (const auto used = error_ == 0 ? ReadCount(file_) : std::nullopt) Store(*used - bytes);
  }

 private:
  int Store(std::int64_t used) const {
    const StoredCount stored{used, ~used};
    errno = ENOSPC;  // For a short write, which sets none.
    return pwrite(file_.get(), stored.data(), sizeof(stored), 0) == sizeof(stored) ? 0 : errno;
  }

  int Lock() const {
    // Once it has been found stuck, the next writers do not each wait as long again.
    constexpr std::chrono::seconds kStuckFor{10};
    auto& found_stuck = Shared::Global().found_stuck;
    const auto start = std::chrono::steady_clock::now();
    while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK || start < found_stuck + kStuckFor) return errno;
      if (std::chrono::steady_clock::now() > start + kLongestWait) {
        found_stuck = start;
        return EWOULDBLOCK;
      }
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return 0;
  }

  const DiskCache& cache_;
  std::scoped_lock<std::mutex> lock_;
  Descriptor file_;  // Closing it unlocks it.
  int error_;
};

DiskCache::DiskCache(const std::string& directory, std::int64_t capacity)
    : directory_(directory.empty() ? "" : fs::absolute(ExpandUserPath(directory)).string()),
      folder_(fmt::format("{}/lakesift-{}", directory_, geteuid())),
      capacity_(capacity) {}

std::shared_ptr<const DiskCache> DiskCache::Current() {
  Shared& shared = Shared::Global();
  const std::scoped_lock lock(shared.current_mutex);
  if (shared.current == nullptr)
    shared.current = std::make_shared<const DiskCache>(DefaultCacheDir(), DefaultCacheDirBytes());
  return shared.current;
}

void DiskCache::Configure(const std::optional<std::string>& directory,
                          std::optional<std::int64_t> capacity) {
  if (directory && directory->find('\0') != std::string::npos)
    throw InvalidArgument("cache_dir holds a NUL character");
  const std::shared_ptr<const DiskCache> before = Current();
  auto cache = std::make_shared<const DiskCache>(directory.value_or(before->directory_),
                                                 capacity.value_or(before->capacity_));
  Shared& shared = Shared::Global();
  shared.last_warning = 0;
  if (!cache->directory_.empty()) {
    int code = cache->MakeFolder();
    if (code != 0 && code != ENOSPC && code != EDQUOT && directory) {
      throw InvalidArgument("cannot keep a cache in {}: {}", cache->folder_,
                            std::generic_category().message(code));
    }
    if (code == 0) code = Ledger(*cache).Reserve(0);
    if (code != 0) cache->WarnOnce(code);
  }
  const std::scoped_lock lock(shared.current_mutex);
  shared.current = std::move(cache);
}

bool DiskCache::IsReadable() const {
  struct stat status{};
  return !directory_.empty() && lstat(folder_.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & 0077) == 0;
}

int DiskCache::MakeFolder() const {
  if (IsReadable()) return 0;
  if (const int code = MakeOwnFolders(folder_); code != 0) return code;
  const Descriptor folder(folder_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat status{};
  if (!folder.is_open() || fstat(folder.get(), &status) != 0) return errno;
  if (status.st_uid != geteuid()) return EPERM;
  if (fchmod(folder.get(), kOwnFolder) != 0) return errno;
  return IsReadable() ? 0 : EPERM;
}

std::int64_t DiskCache::UsedBytes() const {
  if (!IsReadable()) return 0;
  return ReadCount({folder_ + "/ledger", O_RDONLY | O_NONBLOCK}).value_or(0);
}

void DiskCache::Add(const std::string& group, const std::string& name, std::int64_t size,
                    const std::function<bool(int)>& write) const {
  if (directory_.empty() || ChargeFor(size) + kDiskBlock + kFixedCharge > capacity_ / 2) return;
  if (const int code = MakeFolder(); code != 0) return WarnOnce(code);
  const Ledger ledger(*this);
  // Only the holder of the lock writes, so one name serves, and a kill leaves at most one such
  // file.
  const std::string incoming = folder_ + "/incoming";
  const std::string group_folder = folder_ + "/" + group;
  const std::string path = group_folder + "/" + name;
  // The eviction may remove the group, so room for its folder is made in any case.
  std::int64_t unused = ChargeFor(size) + kDiskBlock;
  if (const int code = ledger.Reserve(unused); code != 0) return WarnOnce(code);
  struct stat replaced{};
  const bool replaces = lstat(path.c_str(), &replaced) == 0;
  unlink(incoming.c_str());
  const Descriptor file(incoming, O_WRONLY | O_CREAT | O_EXCL, kOwnFile);
  const bool is_written = file.is_open() && write(file.get());
  if (is_written && mkdir(group_folder.c_str(), kOwnFolder) == 0) unused -= kDiskBlock;
  if (is_written && rename(incoming.c_str(), path.c_str()) == 0) {
    unused -= ChargeFor(size) - (replaces ? ChargeFor(replaced.st_size) : 0);
  } else {
    WarnOnce(errno);
    unlink(incoming.c_str());
  }
  ledger.Refund(unused);
}

void DiskCache::Remove(const std::function<bool(std::string_view)>& is_chosen) const {
  if (!IsReadable()) return;
  const Ledger ledger(*this);
  ledger.Refund(RemoveGroups(folder_, is_chosen));
}

void DiskCache::WarnOnce(int code) const {
  if (Shared::Global().last_warning.exchange(code) == code) return;
  LogWarning(fmt::format("cannot write to the disk cache in {}: {}; reads go to the store", folder_,
                         code == EWOULDBLOCK ? "another process keeps it locked"
                                             : std::generic_category().message(code)));
}

}  // namespace lakesift
