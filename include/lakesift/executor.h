// Runs searches and index builds in other processes. The engine plans tasks and merges their
// replies; an Executor only carries their bytes to Table::ServeTask and back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakesift/control.h"

namespace lakesift {

// A value that one task makes for others. It need not pass through the driver.
struct Handoff {
  std::size_t task = 0;  // Comes earlier in the same round.
  std::size_t number = 0;
};

// A task may be run more than once.
struct RemoteTask {
  std::string_view name;  // Of its kind, such as "search".
  std::string request;    // Holds the table's storage options, so it must not be logged.
  std::vector<Handoff> inputs;
  std::size_t handoff_count = 0;
  // Tasks of one place read the same files call after call, so a worker's cache serves them.
  std::optional<std::size_t> place;
};

struct ExecutorSettings {
  std::int64_t slots = 1;  // The tasks that run at once.
  // By default one task for each slot, but none so small that sending it costs more than it saves.
  std::optional<std::int64_t> rows_per_task;
  // Whether a scalar index that several tasks need is evaluated by one; by default if it pays.
  std::optional<bool> share_indexes;
};

// The engine calls it only on the thread that called the engine.
class Executor {
 public:
  using OnReply = std::function<void(std::size_t task, std::string_view reply)>;

  virtual ~Executor() = default;

  virtual ExecutorSettings Settings() = 0;
  // Runs a round of tasks, and reports each one's reply once, on this thread and in any order. If a
  // task or `on_reply` throws, or `control` asks to stop, it cancels the rest and throws too.
  virtual void Run(std::span<const RemoteTask> tasks, const OnReply& on_reply,
                   const Control& control) = 0;
};

struct TaskOutput {
  std::string reply;
  std::vector<std::string> handoffs;
};

}  // namespace lakesift
