#include "write/new_files.h"

#include <exception>
#include "io/thread_pool.h"

namespace lakesift {

// Becomes an ordinary stream once the file is large, or too much is waiting.
class NewFiles::HeldBackStream final : public OutputStream {
 public:
  HeldBackStream(NewFiles& files, std::string relative_path)
      : files_(files), relative_path_(std::move(relative_path)) {}

  void Write(std::string_view bytes) override {
    size_ += std::ssize(bytes);
    if (stream_ == nullptr && size_ > kLargestFile) StartStream();
    if (stream_ != nullptr) return stream_->Write(bytes);
    content_ += bytes;
  }

  std::int64_t size() const override { return size_; }

  void Close() override {
    if (stream_ == nullptr) {
      const std::scoped_lock lock(files_.mutex_);
      if (files_.waiting_bytes_ < kMostWaitingBytes) {
        files_.waiting_bytes_ += content_.size();
        files_.waiting_.emplace_back(relative_path_, std::move(content_));
        return;
      }
    }
    if (stream_ == nullptr) StartStream();
    stream_->Close();
  }

 private:
  static constexpr std::int64_t kLargestFile = 8 << 20;
  static constexpr std::size_t kMostWaitingBytes = 16 << 20;

  void StartStream() {
    stream_ = files_.CreateNow(relative_path_);
    stream_->Write(std::exchange(content_, {}));
  }

  NewFiles& files_;
  std::string relative_path_;
  std::string content_;
  std::int64_t size_ = 0;
  std::unique_ptr<OutputStream> stream_;
};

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
  if (holds_back_) return std::make_unique<HeldBackStream>(*this, relative_path);
  return CreateNow(relative_path);
}

std::unique_ptr<OutputStream> NewFiles::CreateNow(const std::string& relative_path) {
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

void NewFiles::Discard(const std::string& relative_path) {
  const std::string path = table_.path + "/" + relative_path;
  table_.file_system->Remove(path);
  const std::scoped_lock lock(mutex_);
  std::erase(paths_, path);
}

void NewFiles::Flush() {
  std::unique_lock lock(mutex_);
  const auto waiting = std::exchange(waiting_, {});
  waiting_bytes_ = 0;
  lock.unlock();
  ParallelFor(waiting.size(), [&](std::size_t i) {
    const auto& [relative_path, content] = waiting[i];
    Adopt(relative_path);
    table_.file_system->Replace(table_.path + "/" + relative_path, content);
  });
}

bool NewFiles::AreAllWaiting() {
  const std::scoped_lock lock(mutex_);
  return paths_.empty() && !waiting_.empty();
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
