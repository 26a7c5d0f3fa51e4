#include "python_command.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace lakesift::cli {
namespace {

std::string FindPython() {
  if (const char* named = std::getenv("LAKESIFT_PYTHON"); named != nullptr && *named != '\0') {
    return named;
  }
  std::error_code ignored;
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("python");
  return access(beside.c_str(), X_OK) == 0 ? beside.string() : "python3";
}

}  // namespace

void ExportPython() { setenv("LAKESIFT_PYTHON", FindPython().c_str(), /*replace=*/1); }

std::vector<std::string> PythonCommand(const std::string& module) {
  // -P: a folder in the working directory must not be imported in the place of a package.
  return {FindPython(), "-P", "-m", module};
}

}  // namespace lakesift::cli
