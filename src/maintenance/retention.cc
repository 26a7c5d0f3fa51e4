#include "maintenance/retention.h"

#include <algorithm>

#include "base/errors.h"
#include "table/option_values.h"
#include "write/publish.h"

namespace lakesift {
namespace {

// Java can keep changelogs for longer than their snapshots, in files of their own. lakesift writes
// none of those, and keeps the snapshots instead.
std::chrono::milliseconds DefaultAge(const Schema& schema) {
  const std::chrono::milliseconds snapshots =
      DurationOption(schema, "snapshot.time-retained").value_or(std::chrono::hours(1));
  return std::max(snapshots, DurationOption(schema, "changelog.time-retained").value_or(snapshots));
}

}  // namespace

Retention::Retention(const ExpireOptions& options, const Schema& schema)
    : older_than_(options.older_than ? *options.older_than : DefaultAge(schema)),
      keep_(std::max({options.keep, schema.IntOption("snapshot.num-retained.min", 1),
                      schema.IntOption("changelog.num-retained.min", 1)})),
      now_millis_(NowMillis()) {
  if (options.keep < 1) throw InvalidArgument("keep must be at least 1, not {}", options.keep);
  if (older_than_.count() < 0) {
    throw InvalidArgument("older_than must be at least 0, not {} ms", older_than_.count());
  }
}

bool Retention::IsOldEnough(const SnapshotMeta& successor) const {
  // A writer's clock may be ahead of this one.
  return std::max<std::int64_t>(now_millis_ - successor.time_millis, 0) >= older_than_.count();
}

std::int64_t Retention::FirstRequired(std::int64_t newest_id,
                                      std::span<const Consumer> consumers) const {
  std::int64_t first = newest_id - (keep_ - 1);
  for (const Consumer& consumer : consumers) first = std::min(first, consumer.next_snapshot);
  return first;
}

}  // namespace lakesift
