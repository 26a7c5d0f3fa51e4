#include "indexing/companion_build.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "companion/segment_builder.h"
#include "companion/segment_join.h"
#include "companion/shard_vectors.h"
#include "indexing/column_vectors.h"
#include "io/thread_pool.h"
#include "table/companion_files.h"
#include "table/vector_options.h"
#include "vector/ivf_file.h"
#include "vector/ivf_header.h"

namespace lakesift {
namespace {

// A companion is merged with new shards if it has at most this many times their rows.
constexpr std::int64_t kMergeRatio = 2;

// Compaction writes a companion again to take in at least one row for this many of its own.
constexpr std::int64_t kJoinRatio = 2048;

struct Shard {
  File file;
  RowRange range;
  RowSet fresh_rows;
};

SegmentSource SourceOf(const Shard& shard) {
  return SourceFor({.file = shard.file, .range = shard.range});
}

Shard BuiltShard(const TableSnapshot& snapshot, const std::string& name, std::int64_t size,
                 RowRange range) {
  return {snapshot.folder().FileAt("index/" + name, size), range,
          snapshot.stored_rows().Within(range)};
}

// By the names that segments know them by.
std::map<std::string, Shard> ListedShards(const TableSnapshot& snapshot, const Field& field,
                                          const std::set<std::string>& except = {}) {
  std::map<std::string, Shard> shards;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (!IsVindexKind(index.kind) || index.fresh_rows.empty() ||
        index.rows.size() > IvfFile::kMaxRows || except.contains(index.name)) {
      continue;
    }
    const Shard shard{index.file, index.rows, index.fresh_rows};
    shards.emplace(SourceOf(shard).name, shard);
  }
  return shards;
}

std::map<std::string, Shard> ShardsAfter(const TableSnapshot& snapshot, const Field& field,
                                         const IndexPlan& plan,
                                         std::span<const NewIndexFile> built) {
  std::map<std::string, Shard> shards =
      ListedShards(snapshot, field, {plan.replaced_files.begin(), plan.replaced_files.end()});
  for (const NewIndexFile& file : built)
    shards.emplace(file.name, BuiltShard(snapshot, file.name, file.size, file.rows));
  return shards;
}

// For each of a segment's sources, the one of `shards` that it still is.
std::vector<std::optional<Shard>> MatchSources(const SegmentHead& head,
                                               const std::map<std::string, Shard>& shards) {
  std::vector<std::optional<Shard>> matched(head.sources.size());
  std::optional<std::int64_t> shift;
  for (std::size_t i = 0; i < matched.size(); ++i) {
    const SegmentSource& source = head.sources[i];
    const auto found = shards.find(source.name);
    if (found == shards.end()) continue;
    if (!shift) shift = found->second.range.begin - source.range.begin;
    if (SourceOf(found->second) == source.Shifted(*shift)) matched[i] = found->second;
  }
  return matched;
}

std::int64_t RowsOf(std::span<const Shard> shards) {
  std::int64_t rows = 0;
  for (const Shard& shard : shards) rows += shard.range.size();
  return rows;
}

std::vector<VindexHeader> ReadHeaders(std::span<const Shard> shards, Context& context) {
  std::vector<VindexHeader> headers(shards.size());
  ParallelFor(shards.size(),
              [&](std::size_t i) { headers[i] = ReadVindexHeader(shards[i].file, context); });
  return headers;
}

struct Kept {
  std::string name;
  std::vector<Shard> shards;
};

// Moves the shards that have a sound companion out of `uncoded`, and lists the other companions as
// replaced: those that are missing or have a damaged head, and those that have lost half
// their rows.
std::vector<Kept> FindKept(const TableSnapshot& snapshot, const Field& field,
                           std::map<std::string, Shard>& uncoded, CompanionPlan& plan,
                           Context& context) {
  const std::vector<CompanionFile> companions = FindCompanions(snapshot, field);
  std::vector<std::optional<SegmentHead>> heads(companions.size());
  ParallelFor(companions.size(), [&](std::size_t i) {
    try {
      heads[i] = ReadSegmentHead(companions[i].file, context, companions[i].likely_dimension).head;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnsupported) return;  // A later release's, and left to it.
      if (error.kind() != ErrorKind::kCorrupt) throw;
      heads[i].emplace();
    }
  });
  std::vector<Kept> kept;
  for (std::size_t i = 0; i < companions.size(); ++i) {
    const std::optional<SegmentHead>& head = heads[i];
    if (!head) continue;
    Kept companion{companions[i].name};
    std::int64_t all_rows = 0;
    for (const SegmentSource& source : head->sources) all_rows += source.range.size();
    for (std::optional<Shard>& shard : MatchSources(*head, uncoded)) {
      if (shard) companion.shards.push_back(std::move(*shard));
    }
    if (2 * RowsOf(companion.shards) <= all_rows) {
      plan.replaced_files.push_back(companion.name);
      continue;
    }
    for (const Shard& shard : companion.shards) uncoded.erase(SourceOf(shard).name);
    kept.push_back(std::move(companion));
  }
  return kept;
}

// Keeps the shards that lakesift can search. Returns their dimension, unless there is none, or they
// disagree on it or on the metric: no search can use them then.
std::optional<std::size_t> KeepReadable(std::vector<Shard>& shards, Context& context) {
  const std::vector<VindexHeader> headers = ReadHeaders(shards, context);
  std::vector<Shard> readable;
  const VindexHeader* first = nullptr;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (!headers[i].is_searchable()) continue;
    if (first == nullptr) first = &headers[i];
    if (headers[i].metric != first->metric || headers[i].dimension != first->dimension)
      return std::nullopt;
    readable.push_back(std::move(shards[i]));
  }
  shards = std::move(readable);
  return first != nullptr ? std::optional(first->dimension) : std::nullopt;
}

// The codes of very short vectors are larger than the vectors. Paimon's lists serve those well
// enough until codes are derived, unless the shards are many.
bool IsWorthStoring(std::span<const Shard> shards, std::size_t dimension) {
  constexpr std::size_t kFewShards = 8;
  return IsWorthCoding(RowsOf(shards), shards.size(), dimension) &&
         (std::cmp_less_equal(SegmentBytes(1, dimension), dimension * sizeof(float)) ||
          shards.size() > kFewShards);
}

// `task` has all but its sources.
void AddTasks(std::vector<Shard> shards, const CompanionTask& task, std::size_t dimension,
              CompanionPlan& plan) {
  if (shards.empty()) return;
  std::ranges::stable_sort(shards, {}, &Shard::range);
  std::vector<RowRange> ranges(shards.size());
  std::ranges::transform(shards, ranges.begin(), &Shard::range);
  auto next = shards.begin();
  for (const std::size_t length : GroupIntoSegments(ranges, dimension)) {
    std::vector<SegmentSource>& sources = plan.tasks.emplace_back(task).sources;
    while (sources.size() < length) sources.push_back(SourceOf(*next++));
  }
}

std::optional<SegmentHead> ReadDonor(const TableSnapshot& snapshot, const Field& field,
                                     const std::string& name,
                                     std::span<const NewCompanionFile> built, Context& context) {
  if (name.empty() && !built.empty()) {
    return ReadSegmentHead(snapshot.folder().FileAt("index/" + built[0].name, built[0].size),
                           context)
        .head;
  }
  for (const CompanionFile& companion : FindCompanions(snapshot, field)) {
    if (companion.name == name)
      return ReadSegmentHead(companion.file, context, companion.likely_dimension).head;
  }
  return std::nullopt;
}

// Compressed shards have lost what finer codes would keep, so their vectors come from the table.
void ReadTableVectors(const ColumnVectors& column, const RowSet& rows, const BatchVisitor& visit,
                      Context& context) {
  column.ReadInWindows(
      rows, kVectorBatchBytes,
      [&](const StoredVectors& window, std::int64_t /*done*/) {
        if (!window.rows.empty()) visit({window.vectors(), window.rows, {}});
      },
      context);
}

NewCompanionFile WriteCompanion(const Segment& segment, int field_id, NewFiles& files,
                                Context& context) {
  const std::string name = NewCompanionName(field_id);
  const std::unique_ptr<OutputStream> out = files.Create("index/" + name);
  segment.WriteTo(*out, context);
  const std::int64_t size = out->size();
  out->Close();
  return {name, size, segment.head().rows, segment.head().span()};
}

struct NamedSegment {
  std::string name;
  std::shared_ptr<const Segment> segment;
};

// The companions whose rows are sure of their ids, the largest first.
std::vector<NamedSegment> OpenSettled(const TableSnapshot& snapshot, const Field& field,
                                      const IndexPlan& plan, const BuiltIndex& built,
                                      Context& context) {
  std::vector<CompanionFile> companions = FindCompanions(snapshot, field);
  std::erase_if(companions, [&](const CompanionFile& companion) {
    return std::ranges::count(built.replaced_companions, companion.name) > 0;
  });
  for (const NewCompanionFile& file : built.companions) {
    if (!plan.movable_from || file.span.begin < *plan.movable_from)
      companions.push_back({snapshot.folder().FileAt("index/" + file.name, file.size), file.name});
  }
  std::vector<NamedSegment> segments;
  for (const CompanionFile& companion : companions) {
    try {
      segments.push_back(
          {companion.name, Segment::Open(companion.file, context, companion.likely_dimension)});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;  // A later release's, and left to it.
    }
  }
  std::ranges::stable_sort(segments, std::greater(),
                           [](const NamedSegment& one) { return one.segment->head().rows; });
  return segments;
}

}  // namespace

CompanionPlan PlanCompanions(const TableSnapshot& snapshot, const IndexPlan& plan,
                             std::span<const NewIndexFile> built, Context& context) {
  if (!IsVindexKind(plan.recipe.kind)) return {};
  const Field& field = *snapshot.schema().FindById(plan.recipe.field_id);
  std::map<std::string, Shard> uncoded = ShardsAfter(snapshot, field, plan, built);
  CompanionPlan companions;
  std::vector<Kept> kept = FindKept(snapshot, field, uncoded, companions, context);

  std::vector<Shard> shards;
  for (auto& [name, shard] : uncoded) shards.push_back(std::move(shard));
  const std::optional<std::size_t> dimension = KeepReadable(shards, context);
  if (!dimension || (kept.empty() && !IsWorthStoring(shards, *dimension))) return companions;

  std::vector<Shard> movable;
  std::erase_if(shards, [&](const Shard& shard) {
    const bool moves = plan.movable_from && shard.range.begin >= *plan.movable_from;
    if (moves) movable.push_back(shard);
    return moves;
  });
  std::ranges::stable_sort(kept, {}, [](const Kept& one) { return RowsOf(one.shards); });
  std::string donor = kept.empty() ? "" : kept.back().name;
  for (const Kept& companion : kept) {
    const std::int64_t rows = RowsOf(companion.shards);
    if (rows > kMergeRatio * RowsOf(shards) || !FitsOneSegment(rows + RowsOf(shards), *dimension))
      break;
    shards.insert(shards.end(), companion.shards.begin(), companion.shards.end());
    companions.replaced_files.push_back(companion.name);
    if (companion.name == donor) donor.clear();
  }

  if (RowsOf(shards) < RowsOf(movable)) std::swap(shards, movable);  // The larger can be a donor.
  AddTasks(std::move(shards), {.field_id = field.id, .donor = donor}, *dimension, companions);
  AddTasks(std::move(movable), {.field_id = field.id, .donor = donor}, *dimension, companions);
  return companions;
}

NewCompanionFile BuildCompanion(const TableSnapshot& snapshot, const CompanionTask& task,
                                NewFiles& files, Context& context,
                                std::span<const NewCompanionFile> built) {
  const Field& field = *snapshot.schema().FindById(task.field_id);
  const std::map<std::string, Shard> listed = ListedShards(snapshot, field);
  std::vector<Shard> shards;
  for (const SegmentSource& source : task.sources) {
    const auto found = listed.find(source.name);
    shards.push_back(found != listed.end()
                         ? found->second
                         : BuiltShard(snapshot, source.name, source.size, source.range));
  }
  const std::vector<VindexHeader> headers = ReadHeaders(shards, context);
  std::vector<ShardEntry> flat;
  RowSet compressed;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (headers[i].magic == VindexMagic::kFlat) {
      flat.push_back({.file = shards[i].file, .range = shards[i].range});
    } else {
      compressed |= shards[i].fresh_rows;
    }
  }

  const ColumnVectors column{snapshot, field, headers.front().dimension, headers.front().metric};
  const std::optional<SegmentHead> donor = ReadDonor(snapshot, field, task.donor, built, context);
  const Segment segment = BuildSegment(
      {.sources = task.sources, .metric = column.metric, .dimension = column.dimension},
      [&](const BatchVisitor& visit) {
        ReadShardVectors(flat, column.metric, column.dimension, visit, context);
        ReadTableVectors(column, compressed, visit, context);
      },
      context, donor ? &*donor : nullptr);
  return WriteCompanion(segment, field.id, files, context);
}

void JoinCompanions(const TableSnapshot& snapshot, const IndexPlan& plan, BuiltIndex& built,
                    NewFiles& files, Context& context) {
  if (!IsVindexKind(plan.recipe.kind)) return;
  const Field& field = *snapshot.schema().FindById(plan.recipe.field_id);
  const std::vector<NamedSegment> segments = OpenSettled(snapshot, field, plan, built, context);
  if (segments.size() < 2) return;
  const SegmentHead& largest = segments[0].segment->head();
  std::map<std::string, Shard> shards = ShardsAfter(snapshot, field, plan, built.shards);
  std::vector<JoinPart> parts;
  std::set<std::string> names;
  std::int64_t rows = 0;
  for (const auto& [name, segment] : segments) {
    if (!HaveSameSpace(largest, segment->head())) continue;
    JoinPart& part = parts.emplace_back(segment);
    for (const std::optional<Shard>& shard : MatchSources(segment->head(), shards)) {
      part.ranges.push_back(shard ? std::optional(shard->range) : std::nullopt);
      if (shard) shards.erase(SourceOf(*shard).name);
    }
    names.insert(name);
    rows += segment->head().rows;
  }
  const std::vector<SegmentSource> sources = JoinedSources(parts);
  std::vector<RowRange> ranges(sources.size());
  std::ranges::transform(sources, ranges.begin(), &SegmentSource::range);
  if (rows - largest.rows <= largest.rows / kJoinRatio ||
      GroupIntoSegments(ranges, largest.dimension).size() != 1) {
    return;
  }

  const NewCompanionFile joined =
      WouldOutgrow(rows, largest)
          ? BuildCompanion(snapshot, {field.id, sources}, files, context)
          : WriteCompanion(JoinSegments(parts, context), field.id, files, context);
  std::erase_if(built.companions, [&](const NewCompanionFile& file) {
    if (names.erase(file.name) == 0) return false;
    files.Discard("index/" + file.name);
    return true;
  });
  built.companions.push_back(joined);
  built.replaced_companions.insert(built.replaced_companions.end(), names.begin(), names.end());
}

}  // namespace lakesift
