#pragma once

#include <cstdint>

namespace lakesift {

// Marks its thread as blocked on the network while it exists, so the pool lets another thread take
// the next step of a ParallelFor. More requests than ThreadCount() are then in flight, with no more
// cores busy. The more `bytes` they carry, the fewer there are.
class RemoteWait {
 public:
  explicit RemoteWait(std::int64_t bytes = 0);
  RemoteWait(const RemoteWait&) = delete;
  RemoteWait& operator=(const RemoteWait&) = delete;
  ~RemoteWait();

  // Whether this process has made one.
  static bool HasBeenUsed();

 private:
  std::int64_t bytes_;
};

}  // namespace lakesift
