#include "write/new_files.h"

#include <exception>

namespace lakesift {

NewFiles::~NewFiles() {
  // Give up early: each request to a store that is down takes seconds, and delays the error.
  constexpr int kMaxConsecutiveFailures = 2;
  int failures = 0;
  for (const std::string& path : paths_) {
    try {
      table_.file_system->Remove(path);
      failures = 0;
    } catch (const std::exception&) {
      // No snapshot refers to the files, so they only take space.
      if (table_.file_system->is_remote() && ++failures == kMaxConsecutiveFailures) return;
    }
  }
}

std::unique_ptr<OutputStream> NewFiles::Create(const std::string& relative_path) {
  Adopt(relative_path);
  return table_.file_system->Create(table_.path + "/" + relative_path);
}

void NewFiles::Write(const std::string& relative_path, std::string_view content) {
  const std::unique_ptr<OutputStream> stream = Create(relative_path);
  stream->Write(content);
  stream->Close();
}

void NewFiles::Adopt(const std::string& relative_path) {
  const std::scoped_lock lock(mutex_);
  paths_.push_back(table_.path + "/" + relative_path);
}

std::optional<std::string> NewFiles::FindMissing() {
  const std::scoped_lock lock(mutex_);
  for (const std::string& path : paths_) {
    if (!table_.file_system->Stat(path)) return path;
  }
  return std::nullopt;
}

void NewFiles::Keep() {
  const std::scoped_lock lock(mutex_);
  paths_.clear();
}

}  // namespace lakesift
