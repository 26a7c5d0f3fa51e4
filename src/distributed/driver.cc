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
  next_round_.push_back({NameOf(task.kind), ToWire(Request{task.kind, reference_, task.body}),
                         std::move(task.inputs), task.handoff_count, task.affinity});
  next_handlers_.push_back(std::move(task.on_reply));
  records_.push_back({task.kind, task.rows});
  return next_round_.size() - 1;
}

void Driver::RunRound() {
  const std::vector<RemoteTask> tasks = std::exchange(next_round_, {});
  const std::vector<OnReply> handlers = std::exchange(next_handlers_, {});
  if (tasks.empty()) return;
  const std::size_t first_record = records_.size() - tasks.size();
  std::vector<bool> replied(tasks.size());
  const auto on_reply = [&](std::size_t number, std::string_view message) {
    CheckMessage(number < tasks.size() && !replied[number], "number");
    auto reply = FromWire<Reply>(message);
    records_[first_record + number].cost = std::move(reply.cost);
    if (handlers[number]) handlers[number](reply.body);
    replied[number] = true;
  };
  executor_.Run(tasks, on_reply, control_);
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
