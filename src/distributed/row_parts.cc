#include "distributed/row_parts.h"

#include <algorithm>

namespace lakesift {
namespace {

// Bounds a task's memory, and the work that is lost with a worker.
constexpr std::int64_t kMostRowsPerTask = 1 << 25;

std::vector<RowRange> MergeOverlapping(std::vector<RowRange> ranges) {
  std::ranges::sort(ranges);
  std::vector<RowRange> merged;
  for (const RowRange range : ranges) {
    if (merged.empty() || merged.back().end <= range.begin) merged.push_back(range);
    merged.back().end = std::max(merged.back().end, range.end);
  }
  return merged;
}

RowId NearestEdge(std::span<const RowRange> ranges, RowId cut) {
  const auto around = std::ranges::upper_bound(ranges, cut, {}, &RowRange::end);
  if (around == ranges.end() || cut <= around->begin) return cut;
  return cut - around->begin < around->end - cut ? around->begin : around->end;
}

}  // namespace

std::int64_t CountParts(const TableSnapshot& snapshot, const ExecutorSettings& settings,
                        std::int64_t slots) {
  const std::int64_t rows = snapshot.stored_rows().size();
  if (rows == 0) return 1;
  if (settings.rows_per_task) return (rows - 1) / *settings.rows_per_task + 1;
  const std::int64_t at_once = std::clamp<std::int64_t>(rows / kFewestRowsPerTask, 1, slots);
  const std::int64_t waves = (rows - 1) / at_once / kMostRowsPerTask + 1;
  return at_once * waves;
}

std::vector<RowRange> SplitRows(const TableSnapshot& snapshot, std::vector<RowRange> unsplittable,
                                std::int64_t count) {
  const std::vector<RowRange> whole = MergeOverlapping(std::move(unsplittable));
  const RowRange bounds = snapshot.stored_rows().Bounds();
  const Int128 total = snapshot.stored_rows().size();
  std::vector<RowRange> parts{bounds};
  std::int64_t number = 1;
  std::int64_t before = 0;
  for (const FileGroup& group : snapshot.groups()) {
    for (; number < count; ++number) {
      const auto offset = static_cast<std::int64_t>(total * number / count) - before;
      if (offset >= group.rows.size()) break;
      const RowId cut = NearestEdge(whole, group.rows.begin + offset);
      if (cut <= parts.back().begin || cut >= bounds.end) continue;
      parts.back().end = cut;
      parts.push_back({cut, bounds.end});
    }
    before += group.rows.size();
  }
  return parts;
}

std::span<const RowRange> PartsIn(std::span<const RowRange> parts, RowRange rows) {
  const auto first = std::ranges::upper_bound(parts, rows.begin, {}, &RowRange::end);
  return {first, std::ranges::lower_bound(first, parts.end(), rows.end, {}, &RowRange::begin)};
}

}  // namespace lakesift
