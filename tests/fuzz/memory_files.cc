#include "memory_files.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>

#include "base/errors.h"
#include "io/local_file_system.h"
#include "io/s3_file_system.h"
#include "support/test_support.h"

namespace lakesift {
namespace fuzz {
namespace {

constexpr std::string_view kRoot = "/lakesift-fuzz/";

struct StoredFile {
  std::shared_ptr<const std::string> content;
  std::uint64_t stamp = 0;
  bool has_any_listed_size = false;
};

struct Storage {
  std::map<std::string, StoredFile> files;
  std::map<std::string, StoredFile> mounted;
  std::set<std::string> tables;
  std::set<std::string> changed;
  std::optional<std::set<std::string>> reads;
  std::uint64_t last_stamp = 0;
  int uuids = 0;
} storage;

// Aborts, since the engine's clean-up catches every exception.
void NoteChange(const std::string& path) {
  if (!path.starts_with(kRoot) || (path + "/").find("/../") != std::string::npos) {
    fmt::print(stderr, "the engine changes {:?}, outside its table\n", path);
    std::abort();
  }
  storage.changed.insert(path);
}

StoredFile& Store(const std::string& path, std::string_view content) {
  NoteChange(path);
  return storage.files[path] = {std::make_shared<const std::string>(content), ++storage.last_stamp};
}

const StoredFile* Find(const std::string& path) {
  const auto found = storage.files.find(path);
  return found == storage.files.end() ? nullptr : &found->second;
}

std::shared_ptr<const std::string> Read(const std::string& path) {
  const StoredFile* file = Find(path);
  if (file == nullptr) return nullptr;
  if (storage.reads) storage.reads->insert(path);
  return file->content;
}

class MemoryInput final : public InputStream {
 public:
  explicit MemoryInput(std::shared_ptr<const std::string> content) : content_(std::move(content)) {}

  std::int64_t size() const override { return std::ssize(*content_); }
  void ReadAt(std::int64_t offset, std::span<std::uint8_t> out) const override {
    if (offset < 0 || std::ssize(out) > size() - offset) throw Corrupt("a file ends early");
    if (!out.empty()) content_->copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  }

 private:
  std::shared_ptr<const std::string> content_;
};

class MemoryOutput final : public OutputStream {
 public:
  explicit MemoryOutput(std::string path) : path_(std::move(path)) { NoteChange(path_); }

  void Write(std::string_view bytes) override { content_ += bytes; }
  std::int64_t size() const override { return std::ssize(content_); }
  void Close() override { Store(path_, content_); }

 private:
  std::string path_;
  std::string content_;
};

class MemoryFileSystem final : public FileSystem {
 public:
  std::unique_ptr<InputStream> Open(const std::string& path) const override {
    if (auto content = Read(path)) return std::make_unique<MemoryInput>(std::move(content));
    throw NotFound("there is no file {}", path);
  }
  std::unique_ptr<InputStream> OpenListed(const std::string& path,
                                          std::int64_t size) const override {
    const StoredFile* file = Find(path);
    return FileSystem::OpenListed(path, file && file->has_any_listed_size ? kUnknownSize : size);
  }
  std::optional<FileVersion> Stat(const std::string& path) const override {
    const StoredFile* file = Find(path);
    if (file == nullptr) return std::nullopt;
    return FileVersion{std::ssize(*file->content), file->stamp};
  }
  std::optional<std::string> ReadIfExists(const std::string& path) const override {
    const auto content = Read(path);
    return content ? std::optional(*content) : std::nullopt;
  }
  std::vector<std::string> List(const std::string& folder) const override {
    const std::string prefix = folder + "/";
    std::set<std::string> names;
    for (auto file = storage.files.lower_bound(prefix);
         file != storage.files.end() && file->first.starts_with(prefix); ++file) {
      const std::string below = file->first.substr(prefix.size());
      names.insert(below.substr(0, below.find('/')));
    }
    return {names.begin(), names.end()};
  }
  std::vector<TreeEntry> ListTree(const std::string& root) const override {
    const std::string prefix = root + "/";
    std::vector<TreeEntry> tree;
    for (auto file = storage.files.lower_bound(prefix);
         file != storage.files.end() && file->first.starts_with(prefix); ++file) {
      tree.push_back(
          {.path = file->first.substr(prefix.size()), .size = std::ssize(*file->second.content)});
    }
    return tree;
  }

  std::unique_ptr<OutputStream> Create(const std::string& path) override {
    return std::make_unique<MemoryOutput>(path);
  }
  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    if (Find(path) != nullptr) return false;
    Store(path, content);
    return true;
  }
  void Replace(const std::string& path, std::string_view content) override { Store(path, content); }
  void Remove(const std::string& path) override {
    NoteChange(path);
    storage.files.erase(path);
  }

  bool is_remote() const override { return false; }
};

}  // namespace

File PutFile(std::string_view name, std::string_view content) {
  const std::string path = fmt::format("{}{}", kRoot, name);
  const std::uint64_t stamp = Store(path, content).stamp;
  return {{LocalFileSystem(), path}, std::ssize(content), stamp};
}

std::string GetFile(const std::string& path) { return *storage.files.at(path).content; }

std::string MountTable(const std::string& name) {
  std::string table = fmt::format("{}{}", kRoot, name);
  if (!storage.tables.insert(table).second) return table;
  const std::string source = TestTable(name);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source)) {
    if (!entry.is_regular_file()) continue;
    const std::string path = table + entry.path().string().substr(source.size());
    storage.mounted[path] = Store(path, ReadWholeFile(entry.path()));
    storage.changed.erase(path);
  }
  return table;
}

void RestoreTables() {
  for (const std::string& path : std::exchange(storage.changed, {})) {
    if (storage.mounted.contains(path)) {
      storage.files[path] = storage.mounted.at(path);
    } else {
      storage.files.erase(path);
      Cache::Global().Clear();  // The name will come again.
    }
  }
  storage.uuids = 0;
}

void ReplaceTableFile(const std::string& table, const std::string& path, std::string_view content) {
  // The cache tells tables apart by the stamp of their first schema.
  const std::string first_schema = table + "/schema/schema-0";
  Store(first_schema, GetFile(first_schema));
  Store(path, content).has_any_listed_size = true;
}

std::set<std::string> FilesReadBy(const std::function<void()>& call) {
  Cache::Global().Clear();
  storage.reads.emplace();
  call();
  return *std::exchange(storage.reads, std::nullopt);
}

// The linker puts this in the place of NewUuid, so that an input can name a file that is yet to be.
std::string CountedUuid() asm("__wrap__ZN8lakesift7NewUuidB5cxx11Ev");
std::string CountedUuid() { return fmt::format("00000000-0000-4000-8000-{:012}", ++storage.uuids); }

}  // namespace fuzz

std::shared_ptr<FileSystem> LocalFileSystem() {
  static const auto kFiles = std::make_shared<fuzz::MemoryFileSystem>();
  return kFiles;
}

std::shared_ptr<FileSystem> S3FileSystem(const S3Settings& /*settings*/) {
  throw Unsupported("a fuzz target has no network");
}

}  // namespace lakesift
