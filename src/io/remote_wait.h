#pragma once

namespace lakesift {

// Marks its thread as blocked on the network while it exists, so the pool lets another thread take
// the next step of a ParallelFor. More requests than ThreadCount() are then in flight, with no more
// cores busy.
class RemoteWait {
 public:
  RemoteWait();
  RemoteWait(const RemoteWait&) = delete;
  RemoteWait& operator=(const RemoteWait&) = delete;
  ~RemoteWait();
};

}  // namespace lakesift
