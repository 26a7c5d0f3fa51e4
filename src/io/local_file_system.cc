#include "io/local_file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "io/create_outcome.h"
#include "io/descriptor.h"

namespace lakesift {
namespace {

bool IsAbsence(int code) { return code == ENOENT || code == ENOTDIR; }

Error SystemError(const char* action, const std::string& path, int code = errno) {
  return IoError("cannot {} {}: {}", action, path, std::generic_category().message(code));
}

std::string FolderOf(const std::string& path) {
  return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}

void SyncFolder(const std::string& folder) {
  const Descriptor descriptor(folder, O_RDONLY | O_DIRECTORY);
  // Some file systems have no such call for folders.
  if (!descriptor.is_open() || (fsync(descriptor.get()) != 0 && errno != EINVAL)) {
    throw SystemError("sync", folder);
  }
}

void MakeFolder(const std::string& folder) {
  int result = mkdir(folder.c_str(), 0777);
  if (result != 0 && errno == ENOENT && FolderOf(folder) != folder) {
    MakeFolder(FolderOf(folder));
    result = mkdir(folder.c_str(), 0777);
  }
  if (result != 0 && errno != EEXIST && errno != ENOENT) {
    throw SystemError("create the folder", folder);
  }
  if (result == 0) SyncFolder(FolderOf(folder));
}

Descriptor CreateFile(const std::string& path) {
  // Expiry removes the partition folders that it has emptied, and may do so between the two steps.
  constexpr int kMostAttempts = 8;
  for (int attempts = 1;; ++attempts) {
    Descriptor descriptor(path, O_WRONLY | O_CREAT | O_EXCL);
    if (descriptor.is_open()) return descriptor;
    if (errno != ENOENT || attempts == kMostAttempts) throw SystemError("create", path);
    MakeFolder(FolderOf(path));
  }
}

class LocalInput final : public InputStream {
 public:
  LocalInput(Descriptor descriptor, std::string path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {
    struct stat status{};
    if (fstat(descriptor_.get(), &status) != 0) throw SystemError("read", path_);
    if (!S_ISREG(status.st_mode)) throw IoError("cannot read {}: it is not a regular file", path_);
    size_ = status.st_size;
  }

  // Null if there is no such file.
  static std::unique_ptr<LocalInput> OpenIfExists(const std::string& path) {
    // Without O_NONBLOCK, a named pipe in a file's place would hang the call.
    Descriptor descriptor(path, O_RDONLY | O_NONBLOCK);
    if (descriptor.is_open()) return std::make_unique<LocalInput>(std::move(descriptor), path);
    if (IsAbsence(errno)) return nullptr;
    throw SystemError("open", path);
  }

  std::int64_t size() const override { return size_; }

  void ReadAt(std::int64_t offset, std::span<std::uint8_t> out) const override {
    while (!out.empty()) {
      const ssize_t read = pread(descriptor_.get(), out.data(), out.size(), offset);
      if (read < 0 && errno == EINTR) continue;
      if (read < 0) throw SystemError("read", path_);
      if (read == 0) throw Corrupt("{} is damaged: it ends before byte {}", path_, offset);
      offset += read;
      out = out.subspan(read);
    }
  }

 private:
  Descriptor descriptor_;
  std::string path_;
  std::int64_t size_ = 0;
};

class LocalOutput final : public OutputStream {
 public:
  explicit LocalOutput(std::string path) : path_(std::move(path)), descriptor_(CreateFile(path_)) {}
  ~LocalOutput() override {
    if (!closed_) unlink(path_.c_str());
  }

  void Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_.get(), bytes.data(), bytes.size());
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) throw SystemError("write", path_);
      size_ += written;
      bytes.remove_prefix(written);
    }
    StartWriteback();
  }

  std::int64_t size() const override { return size_; }

  void SyncContent() {
    if (fsync(descriptor_.get()) != 0) throw SystemError("write", path_);
  }

  void Close() override {
    SyncContent();
    SyncFolder(FolderOf(path_));
    closed_ = true;
  }

 private:
  // Starts writeback while the next bytes are produced, so that Close has little to wait for.
  void StartWriteback() {
    constexpr std::int64_t kStep = 8 << 20;
    if (size_ - flushed_ < kStep) return;
    sync_file_range(descriptor_.get(), flushed_, size_ - flushed_, SYNC_FILE_RANGE_WRITE);
    flushed_ = size_;
  }

  std::string path_;
  Descriptor descriptor_;
  std::int64_t size_ = 0;
  std::int64_t flushed_ = 0;
  bool closed_ = false;
};

// How a file system, or a sandbox, says that it lacks a call or a flag.
bool IsUnsupported(int code) {
  return code == EINVAL || code == ENOSYS || code == EOPNOTSUPP || code == EPERM;
}

// 0 if there is no such file.
nlink_t CountNames(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_nlink : 0;
}

// Gives the file at `temporary` the name `path`, or returns false if that is taken.
bool NameIfAbsent(const std::string& temporary, const std::string& path) {
  if (renameat2(AT_FDCWD, temporary.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0) {
    return true;
  }
  // Some file systems lack the flag, and others lack links.
  if (IsUnsupported(errno) && link(temporary.c_str(), path.c_str()) == 0) return true;
  const int code = errno;
  // A network client that repeats a call reports the failure of the repeat, as link(2) warns.
  const nlink_t names = CountNames(temporary);
  if (names > 1) return true;
  if (names == 1 && code == EEXIST) return false;
  if (IsUnsupported(code)) {
    throw CreateRefused(Unsupported(
        "cannot commit {}: its file system has neither hard links nor a rename that refuses to "
        "replace a file ({}), so racing writers could overwrite each other's commits; write to "
        "another file system, or to a mounted bucket by its s3:// URI",
        path, std::generic_category().message(code)));
  }
  // A soft mount gives up on a call that its server may still carry out.
  if (code == EIO || code == ETIMEDOUT || names == 0) {
    throw UnknownOutcome(path, std::generic_category().message(code));
  }
  throw SystemError("create", path, code);
}

// Writes the content under a name that Paimon's readers skip, lets `publish` give it its real
// name, and removes the temporary one.
template <typename Publish>
bool WriteAndPublish(const std::string& path, std::string_view content, const Publish& publish) {
  const std::string temporary = fmt::format("{}/.{}.tmp", FolderOf(path), NewUuid());
  LocalOutput output(temporary);
  output.Write(content);
  output.SyncContent();
  if (!publish(temporary, path)) return false;
  SyncFolder(FolderOf(path));
  return true;
}

constexpr int kFolderWithoutLinks = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;

std::vector<std::string> NamesIn(const Descriptor& folder, const std::string& path) {
  std::vector<std::string> names;
  dirent** entries = nullptr;
  const int count = scandirat(folder.get(), ".", &entries, nullptr, nullptr);
  if (count < 0 && IsAbsence(errno)) return names;
  if (count < 0) throw SystemError("list", path);
  for (dirent* entry : std::span(entries, count)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
    std::free(entry);
  }
  std::free(static_cast<void*>(entries));
  return names;
}

// `prefix` is the folder's path below `root`: empty, or ending in '/'.
void AddTree(const Descriptor& folder, const std::string& root, const std::string& prefix,
             std::vector<TreeEntry>& tree) {
  constexpr std::ptrdiff_t kMostLevels = 100;  // Each holds a descriptor.
  using enum TreeEntry::Kind;
  for (const std::string& name : NamesIn(folder, fmt::format("{}/{}", root, prefix))) {
    const std::string path = prefix + name;
    struct stat status{};
    if (fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (IsAbsence(errno)) continue;
      throw SystemError("look at", fmt::format("{}/{}", root, path));
    }
    tree.push_back({path, kOther, status.st_size,
                    status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000});
    if (S_ISREG(status.st_mode)) tree.back().kind = kFile;
    if (S_ISLNK(status.st_mode)) tree.back().kind = kLink;
    if (!S_ISDIR(status.st_mode) || std::ranges::count(path, '/') >= kMostLevels) continue;
    const Descriptor child(folder, name, kFolderWithoutLinks);
    if (child.is_open()) {
      tree.back().kind = kFolder;
      AddTree(child, root, path + "/", tree);
    } else if (IsAbsence(errno)) {
      tree.pop_back();
    } else if (errno != EACCES) {
      throw SystemError("list", fmt::format("{}/{}", root, path));
    }
  }
}

// unlinkat, without following a link on the way. Returns 0 or the error's code.
int UnlinkBelow(const Descriptor& folder, std::string_view path, int flags) {
  if (!folder.is_open()) return errno;
  const std::size_t slash = path.find('/');
  const std::string name(path.substr(0, slash));
  if (name == "..") return EINVAL;
  if (slash == std::string_view::npos) {
    return unlinkat(folder.get(), name.c_str(), flags) == 0 ? 0 : errno;
  }
  return UnlinkBelow({folder, name, kFolderWithoutLinks}, path.substr(slash + 1), flags);
}

class Local final : public FileSystem {
 public:
  std::unique_ptr<InputStream> Open(const std::string& path) const override {
    if (auto input = LocalInput::OpenIfExists(path)) return input;
    throw NotFound("there is no file {}", path);
  }

  std::optional<FileVersion> Stat(const std::string& path) const override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      if (IsAbsence(errno)) return std::nullopt;
      throw SystemError("look at", path);
    }
    const auto nanos =
        static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec;
    return FileVersion{status.st_size, nanos ^ (status.st_ino * 0x9E3779B97F4A7C15)};
  }

  std::optional<std::string> ReadIfExists(const std::string& path) const override {
    const auto input = LocalInput::OpenIfExists(path);
    if (input == nullptr) return std::nullopt;
    std::string content(input->size(), '\0');
    input->ReadAt(0, {reinterpret_cast<std::uint8_t*>(content.data()), content.size()});
    return content;
  }

  std::vector<std::string> List(const std::string& folder) const override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && !IsAbsence(error.value())) throw SystemError("list", folder, error.value());
    return names;
  }

  std::vector<TreeEntry> ListTree(const std::string& root) const override {
    std::vector<TreeEntry> tree;
    const Descriptor folder(root, O_RDONLY | O_DIRECTORY);
    if (!folder.is_open() && !IsAbsence(errno)) throw SystemError("list", root);
    if (folder.is_open()) AddTree(folder, root, "", tree);
    return tree;
  }

  std::unique_ptr<OutputStream> Create(const std::string& path) override {
    return std::make_unique<LocalOutput>(path);
  }

  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    return WriteAndPublish(path, content, NameIfAbsent);
  }

  void Replace(const std::string& path, std::string_view content) override {
    WriteAndPublish(path, content, [](const std::string& from, const std::string& to) {
      if (rename(from.c_str(), to.c_str()) != 0) throw SystemError("create", to);
      return true;
    });
  }

  void Remove(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && !IsAbsence(errno)) throw SystemError("remove", path);
  }

  void RemoveInside(const std::string& root, const std::string& path) override {
    const int code = UnlinkBelow({root, O_RDONLY | O_DIRECTORY}, path, 0);
    if (code == ENOTDIR || code == ELOOP) {
      throw IoError("cannot remove {}/{}: it is behind a symbolic link", root, path);
    }
    if (code != 0 && code != ENOENT) throw SystemError("remove", root + "/" + path, code);
  }

  void RemoveEmptyFolder(const std::string& root, const std::string& path) override {
    const int code = UnlinkBelow({root, O_RDONLY | O_DIRECTORY}, path, AT_REMOVEDIR);
    if (code != 0 && !IsAbsence(code) && code != ENOTEMPTY && code != EEXIST && code != EBUSY) {
      throw SystemError("remove", root + "/" + path, code);
    }
  }

  bool is_remote() const override { return false; }
};

}  // namespace

std::shared_ptr<FileSystem> LocalFileSystem() {
  static const auto kInstance = std::make_shared<Local>();
  return kInstance;
}

}  // namespace lakesift
