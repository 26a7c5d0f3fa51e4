#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <utility>

namespace lakesift {

// An open local file. If opening fails, errno says why.
class Descriptor {
 public:
  Descriptor(const std::string& path, int flags, mode_t mode = 0666)
      : fd_(open(path.c_str(), flags | O_CLOEXEC, mode)) {}
  // Opens a name in an open folder.
  Descriptor(const Descriptor& folder, const std::string& name, int flags)
      : fd_(openat(folder.fd_, name.c_str(), flags | O_CLOEXEC)) {}
  // Takes over one that is open, such as a socket.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }

 private:
  int fd_;
};

}  // namespace lakesift
