#include "distributed/driver.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "distributed/snapshot_ref.h"

namespace lakesift {

Driver::Driver(const TableSnapshot& snapshot, const Control& control, Context& context)
    : executor_(*control.executor),
      snapshot_(snapshot),
      control_(control),
      context_(context),
      settings_(executor_.Settings()),
      reference_(ReferTo(snapshot)) {
  if (settings_.slots < 1) {
    throw InvalidArgument("concurrency must be at least 1, not {}", settings_.slots);
  }
  if (settings_.rows_per_task && *settings_.rows_per_task < 1) {
    throw InvalidArgument("rows_per_task must be at least 1, not {}", *settings_.rows_per_task);
  }
  constexpr std::int64_t kMostSlots = 1 << 20;  // Beyond any cluster, and safe to multiply.
  settings_.slots = std::min(settings_.slots, kMostSlots);
}

std::size_t Driver::Add(Task task) {
  next_round_.push_back(std::move(task));
  return next_round_.size() - 1;
}

void Driver::RunRound() {
  std::vector<Task> tasks = std::exchange(next_round_, {});
  if (tasks.empty()) return;
  const std::size_t first_record = records_.size();
  std::vector<RemoteTask> remote;
  remote.reserve(tasks.size());
  for (Task& task : tasks) {
    const std::string body = std::move(task.body);
    remote.push_back({NameOf(task.kind), ToWire(Request{task.kind, reference_, body}),
                      std::move(task.inputs), task.handoff_count, task.affinity});
    records_.push_back({task.kind, task.rows});
  }
  std::vector<bool> replied(tasks.size());
  const auto on_reply = [&](std::size_t number, std::string_view message) {
    CheckMessage(number < tasks.size() && !replied[number], "number");
    auto reply = FromWire<Reply>(message);
    records_[first_record + number].work = std::move(reply.work);
    if (tasks[number].on_reply) tasks[number].on_reply(reply.body);
    replied[number] = true;
  };
  executor_.Run(remote, on_reply, control_);
  if (const auto missing = std::count(replied.begin(), replied.end(), false); missing > 0) {
    throw IoError("the executor gave no reply for {} of {} tasks", missing, tasks.size());
  }
}

std::vector<Slice> SliceEvenly(std::size_t count, std::size_t most, std::size_t smallest) {
  std::vector<Slice> slices(std::max<std::size_t>(std::min(count / smallest, most), 1));
  for (std::size_t i = 0; i < slices.size(); ++i) {
    slices[i] = {count * i / slices.size(), count * (i + 1) / slices.size()};
  }
  return slices;
}

}  // namespace lakesift
