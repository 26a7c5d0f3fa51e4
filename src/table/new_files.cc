#include "table/new_files.h"

#include <exception>

namespace lakesift {

NewFiles::~NewFiles() {
  for (const std::string& path : paths_) {
    try {
      table_.file_system->Remove(path);
    } catch (const std::exception&) {
      continue;  // No snapshot refers to the file, so it only takes space.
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

void NewFiles::Keep() {
  const std::scoped_lock lock(mutex_);
  paths_.clear();
}

}  // namespace lakesift
