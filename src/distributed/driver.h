// The calling process's side of one call: it sends rounds of tasks about one snapshot.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "distributed/envelope.h"
#include "lakesift/executor.h"

namespace lakesift {

struct TaskRecord {
  TaskKind kind;
  std::optional<RowRange> rows;
  ProcessCost cost;
};

class Driver {
 public:
  using OnReply = std::function<void(std::string_view body)>;
  struct Task {
    TaskKind kind;
    std::string body;
    OnReply on_reply;              // May be empty.
    std::optional<RowRange> rows;  // For explain.
    std::vector<Handoff> inputs;
    std::size_t handoff_count = 0;
    std::optional<std::size_t> affinity;  // As RemoteTask::place.
  };

  // `control` is the one of `context`, and has an executor.
  Driver(const TableSnapshot& snapshot, const Control& control, Context& context);

  const TableSnapshot& snapshot() const { return snapshot_; }
  const ExecutorSettings& settings() const { return settings_; }
  Context& context() const { return context_; }

  // Returns the task's number in the next round.
  std::size_t Add(Task task);
  // Runs the tasks added since the last round. Their replies come in any order.
  void RunRound();
  // Of all rounds, in the order in which they were added.
  const std::vector<TaskRecord>& records() const { return records_; }

 private:
  Executor& executor_;
  const TableSnapshot& snapshot_;
  const Control& control_;
  Context& context_;
  ExecutorSettings settings_;
  std::string reference_;
  std::vector<RemoteTask> next_round_;
  std::vector<OnReply> next_handlers_;
  std::vector<TaskRecord> records_;
};

// Items `begin` to `end` of a list.
struct Slice {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }
  template <typename T>
  std::span<T> Of(std::span<T> items) const {
    return items.subspan(begin, size());
  }
};

// Cuts `count` items into at least one and at most `most` equal slices, of `smallest` or more.
std::vector<Slice> SliceEvenly(std::size_t count, std::size_t most, std::size_t smallest);

}  // namespace lakesift
