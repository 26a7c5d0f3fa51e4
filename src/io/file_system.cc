#include "io/file_system.h"

#include <filesystem>

#include "base/errors.h"
#include "base/text.h"
#include "io/local_file_system.h"
#include "io/local_path.h"
#include "io/s3_file_system.h"
#include "io/thread_pool.h"

namespace lakesift {

std::unique_ptr<InputStream> FileSystem::OpenListed(const std::string& path,
                                                    std::int64_t size) const {
  std::unique_ptr<InputStream> stream;
  try {
    stream = Open(path);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
  }
  CheckListedFile(path, size, stream ? std::optional(stream->size()) : std::nullopt);
  return stream;
}

std::optional<VersionedContent> FileSystem::ReadWithVersion(const std::string& path) const {
  // In this order, so that a change in between shows as a later version.
  const std::optional<FileVersion> version = Stat(path);
  std::optional<std::string> content = ReadIfExists(path);
  if (!content) return std::nullopt;
  return VersionedContent{std::move(*content), version.value_or(FileVersion())};
}

void FileSystem::Overlap(std::initializer_list<std::function<void()>> tasks) const {
  if (is_remote()) return RunTogether(tasks);
  for (const auto& task : tasks) task();
}

void CheckListedFile(const std::string& path, std::int64_t listed_size,
                     std::optional<std::int64_t> found_size) {
  if (!found_size) throw Corrupt("{} is missing, though the table's metadata lists it", path);
  if (listed_size != FileSystem::kUnknownSize && *found_size != listed_size) {
    throw Corrupt("{} is damaged: it has {} bytes, but the table's metadata says {}", path,
                  *found_size, listed_size);
  }
}

bool IsStoreUri(std::string_view path) {
  const std::size_t end = path.find("://");
  return end != std::string_view::npos && end < path.find('/') && !path.starts_with("file:/");
}

Location Locate(std::string_view path, const std::map<std::string, std::string>& storage,
                const KeyPolicy& keys) {
  S3Settings settings = S3Settings::From(storage);
  if (path.empty()) throw InvalidArgument("the path is empty");
  if (path.find('\0') != std::string_view::npos)
    throw InvalidArgument("the path holds a NUL character");
  if (IsStoreUri(path)) {
    const std::size_t end = path.find("://");
    const std::string scheme = AsciiLower(path.substr(0, end));
    // The rest of the URI may hold a password.
    if (scheme != "s3" && scheme != "s3a" && scheme != "oss") {
      throw Unsupported("lakesift cannot open {}:// locations, only folders, s3:// and oss://",
                        scheme);
    }
    const Store store = scheme == "oss" ? Store::kOss : Store::kS3;
    std::string canonical = CanonicalS3Path(path.substr(end + 3), store);
    settings = store == Store::kOss ? S3Settings::ForOss(storage) : settings.WithEnvironment();
    return {S3FileSystem(settings.Under(keys)), std::move(canonical)};
  }
  // Resolving links gives one table one name, which the cache and prepared filters go by.
  std::error_code error;
  std::filesystem::path resolved = std::filesystem::absolute(ExpandUserPath(path), error);
  if (!error) resolved = std::filesystem::weakly_canonical(resolved, error);
  if (error) throw IoError("cannot resolve {}: {}", path, error.message());
  std::string text = resolved.string();
  while (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return {LocalFileSystem(), std::move(text)};
}

}  // namespace lakesift
