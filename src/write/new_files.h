#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/file_system.h"

namespace lakesift {

// The files written for a commit. Destroying it removes them, unless the commit has or may have
// landed. Paths are relative to the table. Safe to use from many threads.
class NewFiles {
 public:
  explicit NewFiles(Location table) : table_(std::move(table)) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  std::unique_ptr<OutputStream> Create(const std::string& relative_path);
  void Write(const std::string& relative_path, std::string_view content);
  // Takes ownership of a file that something else has written or will write.
  void Adopt(const std::string& relative_path);
  // The path of one of the files that no longer exists, if any.
  std::optional<std::string> FindMissing();
  // Leaves the files so far in place.
  void Keep();

 private:
  Location table_;
  std::mutex mutex_;
  std::vector<std::string> paths_;
};

}  // namespace lakesift
