#pragma once

namespace lakesift {

// While one exists its thread only waits for a server, so the pool lets another thread take the
// next step of a ParallelFor. More requests than ThreadCount() are then in flight, with no more
// cores busy.
class RemoteWait {
 public:
  RemoteWait();
  RemoteWait(const RemoteWait&) = delete;
  RemoteWait& operator=(const RemoteWait&) = delete;
  ~RemoteWait();
};

}  // namespace lakesift
