#include "text/library_path.h"

#include <atomic>
#include <cstdlib>
#include <memory>
#include <utility>

namespace lakesift {
namespace {

std::atomic<std::shared_ptr<const std::string>> named_path;

}  // namespace

void NameTextLibrary(std::string path) {
  named_path = std::make_shared<const std::string>(std::move(path));
}

std::string TextLibraryPath() {
  if (const char* path = std::getenv("LAKESIFT_TEXT_LIBRARY"); path != nullptr && *path != '\0')
    return path;
  const std::shared_ptr<const std::string> named = named_path;
  return named != nullptr ? *named : "libpaimon_ftindex_ffi.so";
}

}  // namespace lakesift
