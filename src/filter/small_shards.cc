#include "filter/small_shards.h"

#include <algorithm>
#include <optional>

#include "base/row_ranges.h"

namespace lakesift {
namespace {

// A wider window takes fewer lookups, but longer to merge: this one, some tens of milliseconds.
constexpr CoalescingRule kRule{.window_rows = 1 << 18, .min_parts = 8, .uses_per_copy = 512};
constexpr std::int64_t kMaxSmallRows = kRule.window_rows / kRule.min_parts;
// The key, its two offsets, the row id and its share of the bands, for a distinct number.
constexpr double kMergedBytesPerRow = 24;

std::optional<PartRun::Extension<MergedShards>> Extend(const PartRun::Copy<MergedShards>& copy,
                                                       const FilterColumn& column,
                                                       Context& context) {
  const std::span<const SmallPart> parts = copy.run->parts();
  const RowRange range = copy.run->rows();
  std::vector<std::optional<MergedShards::Contents>> read(parts.size());
  ParallelFor(parts.size(), [&](std::size_t i) {
    context.CheckCancelled();
    const ScalarShard& shard = column.shards[parts[i].position].shard;
    if (!copy.rows.Contains(parts[i].rows.begin) && shard.WasOpened())
      read[i] = MergedShards::Read(shard, range.begin, context);
  });
  std::vector<MergedShards::Contents> contents;
  std::vector<RowRange> added;
  if (copy.content) contents.push_back(copy.content->ContentsBefore(copy.rows.Bounds().end));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::optional<MergedShards::Contents>& shard = read[i];
    if (!shard) continue;
    contents.push_back(std::move(*shard));
    AppendRange(added, parts[i].rows);
  }
  if (added.empty()) return std::nullopt;
  const KeyCodec& codec = column.shards[parts[0].position].shard.files()[0].codec;
  return {{MergedShards(std::move(contents), range, codec), RowsOfRanges(added) | copy.rows}};
}

}  // namespace

ShardsOfKind GroupShards(std::span<const FreshShard> shards, std::size_t first) {
  ShardsOfKind grouped;
  grouped.overlap = std::ranges::adjacent_find(shards, [](const auto& a, const auto& b) {
                      return a.shard.rows().end > b.shard.rows().begin;
                    }) != shards.end();
  std::vector<SmallPart> parts;
  for (std::size_t i = 0; i < shards.size() && !grouped.overlap; ++i) {
    const ScalarShard& shard = shards[i].shard;
    if (shard.rows().size() > kMaxSmallRows) continue;
    CacheOwner id;
    for (const ScalarIndexFile& index : shard.files()) id = id.With(index.id);
    parts.push_back({shard.rows(), id, first + i});
  }
  grouped.runs = PartRun::Group(parts, kRule);

  std::vector<bool> in_run(shards.size());
  std::vector<RowRange> ranges;
  RowSet stale;
  for (const PartRun& run : grouped.runs) {
    for (const SmallPart& part : run.parts()) {
      const FreshShard& fresh = shards[part.position - first];
      in_run[part.position - first] = true;
      AppendRange(ranges, part.rows);
      if (!fresh.all_fresh) stale |= RowSet(part.rows) - fresh.fresh_rows;
    }
  }
  grouped.fresh_in_runs = RowsOfRanges(ranges) - stale;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (!in_run[i]) grouped.others.push_back(first + i);
  }
  return grouped;
}

IndexChoice ChooseIndexForRun(const Schema& schema, const FilterColumn& column, const PartRun& run,
                              const ColumnTest& test, ScalarIndexUse index_use) {
  const ScalarShard& first = column.shards[run.parts()[0].position].shard;
  IndexChoice choice = ChooseIndex(schema, column, first, test, first.rows().size(), index_use);
  choice.cost *= static_cast<double>(run.parts().size());
  if (choice.uses_index() || !first.CanAnswer(test)) return choice;
  if (std::holds_alternative<PatternTest>(test.test)) return choice;
  // Cold, a shard stands for at least one data file, and warm, the merged copy beats any scan.
  return IndexChoice::FasterIndex(first.kind(), choice.cost);
}

std::vector<PartRun::Copy<MergedShards>> MergedShardsFor(const FilterColumn& column,
                                                         const ShardsOfKind& shards,
                                                         const RowSet& wanted, Context& context) {
  return PartRun::CopiesFor<MergedShards>(shards.runs, wanted, [&](const auto& copy) {
    const auto rows = static_cast<double>(shards.fresh_in_runs.size());
    return HasRoomForCopies(kMergedBytesPerRow * rows) ? Extend(copy, column, context)
                                                       : std::nullopt;
  });
}

}  // namespace lakesift
