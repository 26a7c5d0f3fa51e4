#include "base/context.h"

#include <utility>

#include "base/scratch.h"
#include "lakesift/error.h"

namespace lakesift {
namespace {

// How often Control::should_stop is polled. It may be costly (Python's takes the GIL), so a call
// shorter than this never runs it.
constexpr std::chrono::milliseconds kPollInterval{10};

}  // namespace

void Context::CheckCancelled() {
  if (control_ != nullptr && control_->should_stop && std::this_thread::get_id() == caller_) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= next_poll_) {
      const bool first_check = next_poll_ == std::chrono::steady_clock::time_point();
      next_poll_ = now + kPollInterval;
      const NestedScratch nested;
      if (!first_check && control_->should_stop()) cancelled_ = true;
    }
  }
  if (cancelled_.load(std::memory_order_relaxed) || abandoned_.load(std::memory_order_relaxed))
    throw Error(ErrorKind::kCancelled, "cancelled");
}

void Context::CheckCancelledNow() {
  next_poll_ = std::chrono::steady_clock::now();
  CheckCancelled();
}

void Context::ReportProgress(std::string_view stage, std::int64_t done, std::int64_t total) {
  if (control_ != nullptr && control_->on_progress && std::this_thread::get_id() == caller_) {
    const NestedScratch nested;
    control_->on_progress({stage, done, total});
  }
}

void Context::ReportCommit(const RowChanges& rows) {
  if (control_ != nullptr && control_->on_commit && std::this_thread::get_id() == caller_) {
    const NestedScratch nested;
    control_->on_commit(rows);
  }
}

void Context::Notify(const Notice& notice) {
  if (control_ != nullptr && control_->on_notice && std::this_thread::get_id() == caller_) {
    const NestedScratch nested;
    control_->on_notice(notice);
  }
}

void Context::NoteColumn(std::string_view name) {
  if (!tracks_columns_) return;
  const std::scoped_lock lock(columns_mutex_);
  columns_.emplace(name);
}

std::set<std::string> Context::TakeColumns() {
  const std::scoped_lock lock(columns_mutex_);
  return std::exchange(columns_, {});
}

}  // namespace lakesift
