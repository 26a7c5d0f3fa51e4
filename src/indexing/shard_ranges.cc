#include "indexing/shard_ranges.h"

#include <algorithm>

#include "format/partition.h"
#include "indexing/ivf_options.h"
#include "table/vector_options.h"
#include "vector/ivf_file.h"

namespace lakesift {

std::vector<RowRange> PartitionRuns(const TableSnapshot& snapshot, const RowSet& rows) {
  std::vector<RowRange> runs;
  const FileGroup* previous = nullptr;
  for (const FileGroup& group : snapshot.groups()) {
    for (const RowRange range : rows.Within(group.rows).Ranges()) {
      if (previous != nullptr && runs.back().end == range.begin &&
          ComparePartitions(previous->partition, group.partition) == 0) {
        runs.back().end = range.end;
      } else {
        runs.push_back(range);
      }
      previous = &group;
    }
  }
  return runs;
}

std::vector<RowRange> CutIntoShards(const std::vector<RowRange>& runs,
                                    std::optional<std::int64_t> asked_rows,
                                    std::int64_t default_rows) {
  std::vector<RowRange> shards;
  for (RowRange run : runs) {
    while (!run.empty()) {
      const std::int64_t size = asked_rows ? *asked_rows - run.begin.value % *asked_rows
                                           : run.size() / ((run.size() - 1) / default_rows + 1);
      shards.push_back({run.begin, std::min(run.end, run.begin + size)});
      run.begin = shards.back().end;
    }
  }
  return shards;
}

std::optional<std::int64_t> AskedShardRows(const OptionMap& options) {
  const auto option = options.find(kShardRowsKey);
  if (option == options.end()) return std::nullopt;
  return std::min(PositiveOption(*option, INT64_MAX), IvfFile::kMaxRows);
}

}  // namespace lakesift
