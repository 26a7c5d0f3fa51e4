#include "text/library_path.h"

#include <arrow/config.h>
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace lakesift {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFileName = "libpaimon_ftindex_ffi.so";

std::atomic<std::shared_ptr<const std::string>> named_path;

std::string_view Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The site-packages of the conda environment that this process takes Arrow from. lakesift itself
// may be installed in another prefix.
std::vector<fs::path> CondaPackageFolders() {
  Dl_info arrow_library{};
  if (dladdr(&arrow::GetBuildInfo(), &arrow_library) == 0) return {};
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (const fs::path& entry :
       fs::directory_iterator(fs::path(arrow_library.dli_fname).parent_path(), ignored)) {
    if (entry.filename().string().starts_with("python3"))
      folders.push_back(entry / "site-packages");
  }
  return folders;
}

// The sys.path of the Python in LAKESIFT_PYTHON, which the commands set.
std::vector<fs::path> PythonPackageFolders() {
  if (Variable("LAKESIFT_PYTHON").empty()) return {};
  constexpr const char* kCommand =
      R"(exec "$LAKESIFT_PYTHON" -c 'import sys; print(*sys.path, sep="\n")' </dev/null 2>&1)";
  // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant.
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(kCommand, "re"), pclose);
  std::vector<fs::path> folders;
  std::array<char, PATH_MAX> buffer{};
  while (output != nullptr && std::fgets(buffer.data(), buffer.size(), output.get()) != nullptr) {
    const std::string_view line = buffer.data();
    folders.emplace_back(line.substr(0, line.find('\n')));
  }
  return folders;
}

}  // namespace

void NameTextLibrary(std::string path) {
  named_path = std::make_shared<const std::string>(std::move(path));
}

std::string TextLibraryPath() {
  if (const std::string_view path = Variable("LAKESIFT_TEXT_LIBRARY"); !path.empty())
    return std::string(path);
  if (const std::shared_ptr<const std::string> named = named_path) return *named;
  for (const auto list_folders : {CondaPackageFolders, PythonPackageFolders}) {
    for (const fs::path& folder : list_folders()) {
      const fs::path file = folder / "paimon_ftindex" / kFileName;
      std::error_code ignored;
      // A relative path would load code from the working directory.
      if (file.is_absolute() && fs::exists(file, ignored)) return file;
    }
  }
  return kFileName;
}

}  // namespace lakesift
