#include "search/stage_clock.h"

#include <algorithm>
#include <utility>

namespace lakesift {

void StageClock::Start(Context& context) {
  context_ = &context;
  context.TrackColumns();
  last_ = std::chrono::steady_clock::now();
  bytes_read_ = context.counters.bytes_read.value();
}

void StageClock::Record(std::string_view name) {
  auto stage = std::ranges::find(stages_, name, &StageCost::name);
  if (stage == stages_.end()) stage = stages_.insert(stage, {name});
  const auto now = std::chrono::steady_clock::now();
  stage->time += now - std::exchange(last_, now);
  const std::int64_t bytes_read = context_->counters.bytes_read.value();
  stage->bytes_read += bytes_read - std::exchange(bytes_read_, bytes_read);
  stage->columns.merge(context_->TakeColumns());
}

}  // namespace lakesift
