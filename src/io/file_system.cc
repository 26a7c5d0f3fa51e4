#include "io/file_system.h"

#include <filesystem>

#include "base/errors.h"
#include "io/local_file_system.h"

namespace lakesift {

Location Locate(std::string_view path_or_uri,
                const std::map<std::string, std::string>& /*storage*/) {
  std::string_view path = path_or_uri;
  if (path.empty()) throw InvalidArgument("the path is empty");
  if (path.find('\0') != std::string_view::npos)
    throw InvalidArgument("the path holds a NUL character");
  if (path.starts_with("file:/")) {
    // Paimon writes these URIs without percent escapes.
    path.remove_prefix(path.starts_with("file://localhost/") ? 16
                       : path.starts_with("file://")         ? 7
                                                             : 5);
  } else if (const std::size_t end = path.find("://");
             end != std::string_view::npos && end < path.find('/')) {
    throw Unsupported("{}: lakesift cannot open {}:// locations", path, path.substr(0, end));
  }
  // Resolving links gives one table one name, which the cache and prepared filters go by.
  std::error_code error;
  std::filesystem::path resolved = std::filesystem::absolute(path, error);
  if (!error) resolved = std::filesystem::weakly_canonical(resolved, error);
  if (error) throw IoError("cannot resolve {}: {}", path, error.message());
  std::string text = resolved.string();
  while (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return {LocalFileSystem(), std::move(text)};
}

}  // namespace lakesift
