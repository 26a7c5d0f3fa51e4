#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace lakesift {

struct Progress {
  std::string_view stage;  // Valid during the callback.
  std::int64_t done = 0;
  std::int64_t total = 0;  // 0 when it is not known.
};

// Hooks into a running call. Both are optional, and run only on the thread that made the call.
struct Control {
  // Polled every few milliseconds. True ends the call with ErrorKind::kCancelled, and a write
  // then leaves the table as it was.
  std::function<bool()> should_stop;
  std::function<void(const Progress&)> on_progress;
};

}  // namespace lakesift
