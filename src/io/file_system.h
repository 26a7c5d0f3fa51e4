// Storage, behind an interface that tests can make fail. Every error names the path.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakesift {

// Safe to read from many threads.
class InputStream {
 public:
  virtual ~InputStream() = default;
  virtual std::int64_t size() const = 0;
  // Fills `out`. Throws kCorrupt if the file ends first.
  virtual void ReadAt(std::int64_t offset, std::span<std::uint8_t> out) const = 0;
};

// Destroying a stream that was not closed removes its file.
class OutputStream {
 public:
  virtual ~OutputStream() = default;
  virtual void Write(std::string_view bytes) = 0;
  virtual std::int64_t size() const = 0;
  // Makes the file and its name durable.
  virtual void Close() = 0;
};

// Changes whenever a file is replaced.
struct FileVersion {
  std::int64_t size = 0;
  std::uint64_t stamp = 0;

  friend bool operator==(FileVersion, FileVersion) = default;
};

struct VersionedContent {
  std::string content;
  FileVersion version;  // Of this content, or of an earlier one.
};

struct TreeEntry {
  // kOther is a special file, or a folder that may not be entered.
  enum class Kind : std::uint8_t { kFile, kFolder, kLink, kOther };

  std::string path;  // Relative to the folder that was listed.
  Kind kind = Kind::kFile;
  std::int64_t size = 0;
  std::int64_t modified_millis = 0;
};

// Safe to use from many threads. Writing a file makes its folders.
class FileSystem {
 public:
  static constexpr std::int64_t kUnknownSize = -1;

  virtual ~FileSystem() = default;

  // Throws kNotFound.
  virtual std::unique_ptr<InputStream> Open(const std::string& path) const = 0;
  // For a file that a table's metadata lists. If it fails CheckListedFile, then this throws, or
  // else every read does.
  virtual std::unique_ptr<InputStream> OpenListed(const std::string& path, std::int64_t size) const;
  // Nothing if there is no such file.
  virtual std::optional<FileVersion> Stat(const std::string& path) const = 0;
  virtual std::optional<std::string> ReadIfExists(const std::string& path) const = 0;
  virtual std::optional<VersionedContent> ReadWithVersion(const std::string& path) const;
  // The names of a folder's files and folders, in no order; none if there is no such folder.
  virtual std::vector<std::string> List(const std::string& folder) const = 0;
  // Everything below a folder, in no order, without following symbolic links. An object store lists
  // only those folders that a writer has marked with an object.
  virtual std::vector<TreeEntry> ListTree(const std::string& root) const = 0;

  // Throws kUnsupported if the store is only read, as each of the calls that write then does.
  virtual void CheckWritable(const std::string& /*path*/) const {}
  // Starts a file under a name that nobody else uses.
  virtual std::unique_ptr<OutputStream> Create(const std::string& path) = 0;
  // Creates the whole file in one durable step, or returns false if the name is taken. After an
  // exception the file may or may not exist, unless it is a CreateRefused (create_outcome.h).
  virtual bool CreateIfAbsent(const std::string& path, std::string_view content) = 0;
  // Does ahead of time what the first CreateIfAbsent in the folder would have to do first.
  virtual void PrepareToCreateIn(const std::string& /*folder*/) {}
  // Creates or replaces the whole file in one step.
  virtual void Replace(const std::string& path, std::string_view content) = 0;
  // A missing file is no error.
  virtual void Remove(const std::string& path) = 0;
  // The same for a relative path, but throws rather than follow a symbolic link below `root`.
  virtual void RemoveInside(const std::string& root, const std::string& path) {
    Remove(root + "/" + path);
  }
  // The same for a folder. One that is not empty keeps its files, and is no error.
  virtual void RemoveEmptyFolder(const std::string& /*root*/, const std::string& /*path*/) {}

  // Whether a request takes milliseconds, so that few large reads beat many small ones.
  virtual bool is_remote() const = 0;
  // Distinguishes file systems with the same paths: different servers, or different credentials.
  virtual std::string_view service() const { return {}; }
  // The same, but whatever the credentials, which change from one process to the next.
  virtual std::string_view server() const { return {}; }

  // Runs the tasks together if it is remote, and else in order.
  void Overlap(std::initializer_list<std::function<void()>> tasks) const;
};

// Throws kCorrupt if the file was not found, or has another size than the one listed, if any.
void CheckListedFile(const std::string& path, std::int64_t listed_size,
                     std::optional<std::int64_t> found_size);

struct Location {
  std::shared_ptr<FileSystem> file_system;
  std::string path;  // Absolute or a URI, without a trailing slash.
};

class KeySource;

// Where an object store's keys come from, besides the storage options.
struct KeyPolicy {
  // Whether the AWS SDK's whole chain may be tried, which ends at an instance metadata service.
  bool uses_default_chain = true;
  std::shared_ptr<KeySource> source;  // If set, it gives the keys in place of the options.
};

// Resolves a local path, or a `file:`, `s3:`, `s3a:` or `oss:` URI, as a user spells it
// (local_path.h). Throws kUnsupported for other schemes, and kInvalidArgument for a bad option.
Location Locate(std::string_view path, const std::map<std::string, std::string>& storage = {},
                const KeyPolicy& keys = {});
// Whether Locate takes it for the URI of a store, and not for a local path.
bool IsStoreUri(std::string_view path);

}  // namespace lakesift
