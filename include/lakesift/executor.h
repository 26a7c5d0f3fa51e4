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

// Names an output of one task that is an input of others. The value can go from worker to worker,
// and need not pass through the calling process.
struct Handoff {
  std::size_t task = 0;    // The position of an earlier task of the same round.
  std::size_t number = 0;  // The position in that task's TaskOutput::handoffs.
};

// One piece of work for Table::ServeTask. It is safe to run it again after a failure.
struct RemoteTask {
  std::string_view name;  // Of its kind, such as "search".
  std::string request;    // Holds the table's storage options, so it must not be logged.
  std::vector<Handoff> inputs;
  std::size_t handoff_count = 0;  // How many it will give.
  // Affinity key: tasks with equal keys read the same files, in this call and in later ones. Run
  // them on the same worker, so that its cache serves them.
  std::optional<std::size_t> place;
};

struct ExecutorSettings {
  std::int64_t slots = 1;  // How many tasks can run at once.
  // By default the rows are split evenly over the slots, into fewer parts if they are too few to be
  // worth sending.
  std::optional<std::int64_t> rows_per_task;
  // True: a scalar index that several tasks need is searched by one, which hands the others their
  // rows. False: each task answers for itself. By default, whichever is estimated to cost less.
  std::optional<bool> share_indexes;
};

// Pass one as Control::executor. The engine calls it only on the thread that called the engine.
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
  std::string reply;                  // For the calling process.
  std::vector<std::string> handoffs;  // For other tasks.
};

}  // namespace lakesift
