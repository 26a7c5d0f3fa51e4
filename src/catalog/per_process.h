#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

namespace lakesift {

// A value that a forked child makes anew. The child abandons its parent's, whose locks may be held
// by threads that it lacks, and whose sockets are not its own.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (Slot* slot = slot_; slot->owner == getpid()) delete slot;
  }

  T& Get() const {
    Slot* slot = slot_;
    if (slot->owner == getpid()) return slot->value;
    auto fresh = std::make_unique<Slot>();
    return slot_.compare_exchange_strong(slot, fresh.get()) ? fresh.release()->value : slot->value;
  }

 private:
  struct Slot {
    pid_t owner = getpid();
    T value;
  };

  mutable std::atomic<Slot*> slot_ = new Slot();
};

}  // namespace lakesift
