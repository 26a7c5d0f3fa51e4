#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace lakesift {

class Executor;

struct Progress {
  std::string_view stage;  // Valid during the callback.
  std::int64_t done = 0;
  std::int64_t total = 0;  // 0 when it is not known.
};

// A message for the user from a call that has not failed.
struct Notice {
  enum class Level : std::uint8_t {
    kInfo,     // A choice that lakesift made, such as which column holds the vectors.
    kWarning,  // The result may not be what was meant.
  };

  Level level = Level::kInfo;
  std::string_view text;  // Valid during the callback.
};

// What a write did to the table's rows.
struct RowChanges {
  std::int64_t added = 0;
  std::int64_t deleted = 0;  // With those that an upsert replaced.
  std::int64_t updated = 0;
};

// Stops, watches or distributes a call. All are optional, and are called only on the thread that
// made the call.
struct Control {
  // Polled every few milliseconds. True ends the call with ErrorKind::kCancelled, and a write
  // then leaves the table as it was.
  std::function<bool()> should_stop;
  std::function<void(const Progress&)> on_progress;
  // Called before a write commits, so one that throws leaves the table as it was.
  std::function<void(const Notice&)> on_notice;
  // Does the work of Search, Explain, Prepare and CreateIndex in other processes, which must all
  // reach the table by its path. Other calls run in this process. It is not owned.
  Executor* executor = nullptr;
  // Called after each commit that a write makes. It must not throw.
  std::function<void(const RowChanges&)> on_commit;
};

}  // namespace lakesift
