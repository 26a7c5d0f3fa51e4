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
  // With kTogether, small remote files wait in memory for Flush, and cannot be read until then.
  enum class Uploads : std::uint8_t { kAtOnce, kTogether };

  explicit NewFiles(Location table, Uploads uploads = Uploads::kAtOnce)
      : table_(std::move(table)),
        holds_back_(uploads == Uploads::kTogether && table_.file_system->is_remote()) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  std::unique_ptr<OutputStream> Create(const std::string& relative_path);
  void Write(const std::string& relative_path, std::string_view content);
  // Takes ownership of a file that something else has written or will write.
  void Adopt(const std::string& relative_path);
  // Removes a file that the commit turns out not to need.
  void Discard(const std::string& relative_path);
  // Uploads the files that are waiting, in one round trip.
  void Flush();
  // Whether some files are waiting, and none has been uploaded.
  bool AreAllWaiting();
  // The path of one of the files that no longer exists, if any.
  std::optional<std::string> FindMissing();
  // Leaves the files so far in place.
  void Keep();

 private:
  class HeldBackStream;

  std::unique_ptr<OutputStream> CreateNow(const std::string& relative_path);

  Location table_;
  bool holds_back_;
  std::mutex mutex_;
  std::vector<std::string> paths_;                            // Of the files that may exist.
  std::vector<std::pair<std::string, std::string>> waiting_;  // Relative paths, and contents.
  std::size_t waiting_bytes_ = 0;
};

}  // namespace lakesift
