#include "support/test_support.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/text.h"

namespace lakesift {

namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::canonical(fs::temp_directory_path()) / ("lakesift-" + NewUuid())) {
  fs::create_directory(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

File TempDir::Write(const std::string& name, std::string_view content) const {
  const fs::path path = fs::path(path_) / name;
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
  return {Locate(path.string()), static_cast<std::int64_t>(content.size()),
          CacheOwner::Unique().low};
}

std::string TempDir::CopyTable(const std::string& name) const {
  const fs::path copy = fs::path(path_) / name;
  fs::copy(TestTable(name), copy, fs::copy_options::recursive);
  return copy;
}

std::string TestTable(const std::string& name) { return LAKESIFT_TEST_DATA "/tables/" + name; }

std::optional<std::string> UpstreamSample(const std::string& relative_path) {
  const char* folder = std::getenv("LAKESIFT_UPSTREAM_SAMPLES");  // NOLINT(concurrency-mt-unsafe)
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  return fs::path(folder) / relative_path;
}

std::string ReadWholeFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

}  // namespace lakesift
