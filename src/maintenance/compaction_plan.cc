#include "maintenance/compaction_plan.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "base/errors.h"
#include "base/row_ranges.h"
#include "format/blob_file.h"
#include "format/partition.h"
#include "indexing/index_refresh.h"
#include "table/file_groups.h"
#include "table/open_column_file.h"
#include "types/arrow_types.h"
#include "types/blob_columns.h"
#include "write/file_options.h"

namespace lakesift {
namespace {

constexpr std::int64_t kDefaultMinFiles = 5;  // Paimon's compaction.min.file-num.
// Files are rewritten once one part in this many is deleted or replaced, so that a table stays
// within a seventh of its least size, and a byte is written at most seven times for each one freed.
constexpr std::int64_t kWasteDivisor = 8;
// Dropping rows costs a new build of the index shards over them. It waits until it frees one row in
// this many of the largest such shard.
constexpr std::int64_t kReindexedPerDeleted = 64;
// A small file stays out of a merge if it has this many bytes, and kMergeRatio times those of all
// the others. Frequent compactions then do not write the same rows again and again.
constexpr std::int64_t kCheapBytes = 16 << 20;
constexpr std::int64_t kMergeRatio = 4;
// The same goes for the rows of an index shard over it, if it would get new row ids.
constexpr std::int64_t kCheapRows = 50'000;

struct Candidate {
  const FileGroup* group = nullptr;
  std::int64_t bytes = 0;
  std::int64_t live_bytes = 0;  // An estimate of those left after a rewrite.
  std::int64_t files = 0;       // Without dedicated ones.
  std::int64_t deleted = 0;
  bool can_move = true;    // Whether all the indexes over it can be built again.
  bool may_gather = true;  // Whether moving it just to join others is worth building those again.
  bool must_move = false;  // To drop its deleted rows.
  bool must_fold = false;  // To merge its own files.
};

using Run = std::vector<Candidate>;

bool IsWasteful(std::int64_t deleted, std::int64_t rows) {
  return deleted >= (rows + kWasteDivisor - 1) / kWasteDivisor;
}

template <typename Member>
std::int64_t Sum(std::span<const Candidate> run, Member member) {
  std::int64_t total = 0;
  for (const Candidate& candidate : run) total += std::invoke(member, candidate);
  return total;
}

// An estimate, from the files that replace a column of an older one, or whose columns are all gone.
std::int64_t ReplacedBytes(const FileGroup& group, const Schema& schema) {
  std::int64_t bytes = 0;
  std::map<int, std::vector<RowRange>> older;  // By field. Blob files end at any row.
  for (const auto& file : group.files | std::views::reverse) {
    const auto overlaps = [&](RowRange rows) { return !rows.Intersect(file->rows).empty(); };
    bool is_dropped = true;
    bool replaces = false;
    for (const Field* field : file->columns->whole) {
      replaces = replaces || std::ranges::any_of(older[field->id], overlaps);
      older[field->id].push_back(file->rows);
      is_dropped = is_dropped && schema.FindById(field->id) == nullptr;
    }
    if (is_dropped || replaces) bytes += file->file.size();
  }
  return bytes;
}

// Blobs are most of a table, so they are not copied just to merge the files of other columns.
bool CanKeepBlobs(FileGroup group, const Schema& schema, bool purge) {
  std::erase_if(group.files, [](const auto& file) { return file->format != kBlobFormat; });
  std::int64_t bytes = 0;
  for (const auto& file : group.files) bytes += file->file.size();
  const std::int64_t replaced = ReplacedBytes(group, schema);
  return bytes > 0 && (replaced == 0 || (!purge && replaced < bytes / kWasteDivisor));
}

std::string WhyUnwritable(const Schema& schema) {
  for (const Field& field : schema.fields) {
    if (const auto refusal = WhyBlobsAreRefused(schema, field)) return *refusal;
    try {
      ToArrowType(field.type);
    } catch (const Error&) {
      return fmt::format("lakesift cannot write column \"{}\", which is {}", field.name,
                         field.type.ToString());
    }
  }
  try {
    CheckPortablePartitions(schema);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

std::string WhyUnwritable(const FileGroup& group) {
  for (const auto& file : group.files) {
    if (!IsReadableFormat(file->format) && file->format != kBlobFormat)
      return fmt::format("{} is in a format that lakesift cannot read", file->name);
    if (!file->columns->partial.empty())
      return fmt::format("{} updates only some fields of a column", file->name);
    if (file->rows.Intersect(group.rows) != file->rows)
      return fmt::format("{} has rows of several other files", file->name);
  }
  return "";
}

class Planner {
 public:
  Planner(const TableSnapshot& snapshot, bool purge, Context& context)
      : snapshot_(snapshot),
        schema_(snapshot.schema()),
        purge_(purge),
        deleted_(snapshot.DeletedRows(snapshot.stored_rows(), context)),
        min_files_(std::max<std::int64_t>(
            2, schema_.IntOption("compaction.min.file-num", kDefaultMinFiles))),
        small_bytes_(TargetFileSize(schema_) / 2),
        schema_obstacle_(WhyUnwritable(schema_)) {
    for (const Field& field : schema_.fields) {
      for (const IndexFile& index : snapshot.IndexesOf(field)) {
        const bool can_rebuild = CanRebuild(snapshot, field, index);
        for (const FileGroup& group : snapshot.GroupsIn(index.rows)) {
          std::int64_t& widest = widest_index_[&group];
          widest = std::max(widest, index.rows.size());
          if (can_rebuild) continue;
          if (index.is_stale() && index.fresh_rows.Intersects(group.rows)) frozen_.insert(&group);
          pinning_index_[&group] = CannotRebuildMessage(field, index);
        }
      }
    }
  }

  CompactionPlan Plan(const RowSet& busy) && {
    std::map<std::vector<Value>, Run, PartitionOrder> partitions;
    for (const FileGroup& group : snapshot_.groups()) {
      if (!purge_ && busy.Intersects(group.rows)) continue;
      if (const std::optional<Candidate> candidate = Assess(group))
        partitions[group.partition].push_back(*candidate);
    }
    for (const auto& [partition, candidates] : partitions) PlanPartition(candidates);
    return std::move(plan_);
  }

 private:
  std::optional<Candidate> Assess(const FileGroup& group) {
    Candidate candidate{.group = &group, .deleted = deleted_.CountIn(group.rows)};
    for (const auto& file : group.files) {
      candidate.bytes += file->file.size();
      candidate.files += file->entry->file.is_dedicated() ? 0 : 1;
    }
    const std::int64_t replaced = ReplacedBytes(group, schema_);
    const std::int64_t rows = group.rows.size();
    candidate.live_bytes = static_cast<std::int64_t>(Int128{candidate.bytes - replaced} *
                                                     (rows - candidate.deleted) / rows);
    const auto pin = pinning_index_.find(&group);
    candidate.can_move = pin == pinning_index_.end();
    const bool must_purge = purge_ && (candidate.deleted > 0 || HoldsOldValues(group, schema_));
    const std::string obstacle = schema_obstacle_.empty() ? WhyUnwritable(group) : schema_obstacle_;
    if (must_purge && !(obstacle.empty() && candidate.can_move))
      throw Unsupported("cannot purge the table: {}", obstacle.empty() ? pin->second : obstacle);
    if (!obstacle.empty() || frozen_.contains(&group)) {
      plan_.obstacle = obstacle.empty() ? pin->second : obstacle;
      return std::nullopt;
    }
    const bool is_wasteful = IsWasteful(candidate.deleted, rows) &&
                             candidate.deleted >= widest_index_[&group] / kReindexedPerDeleted;
    if (is_wasteful && !candidate.can_move) plan_.obstacle = pin->second;
    candidate.must_move = candidate.deleted > 0 && (purge_ || is_wasteful) && candidate.can_move;
    candidate.must_fold = must_purge || candidate.files >= min_files_ ||
                          (replaced > 0 && replaced >= candidate.bytes / kWasteDivisor);
    return candidate;
  }

  // Takes the groups that are worth merging with each other out of `candidates`.
  Run TakeSmall(Run& candidates) const {
    std::vector<std::int64_t> sizes;
    for (const Candidate& candidate : candidates) {
      if (candidate.live_bytes < small_bytes_) sizes.push_back(candidate.live_bytes);
    }
    std::ranges::sort(sizes);
    std::int64_t largest = -1;
    for (std::int64_t smaller = 0; const std::int64_t size : sizes) {
      if (size < kCheapBytes || size / kMergeRatio <= smaller) largest = size;
      smaller += size;
    }
    const auto others = std::ranges::stable_partition(
        candidates, [&](const Candidate& candidate) { return candidate.live_bytes > largest; });
    Run small(others.begin(), others.end());
    candidates.erase(others.begin(), others.end());
    return small;
  }

  // The last file of a large write is often small, but lies under a large index shard.
  Run WithMoveCosts(Run small) {
    const std::int64_t rows =
        Sum(small, [](const Candidate& candidate) { return candidate.group->rows.size(); });
    for (Candidate& candidate : small) {
      candidate.may_gather = candidate.can_move && widest_index_[candidate.group] <=
                                                       std::max(kCheapRows, kMergeRatio * rows);
    }
    return small;
  }

  static std::vector<Run> AdjacentRuns(const Run& candidates) {
    std::vector<Run> runs;
    for (const Candidate& candidate : candidates) {
      if (runs.empty() || runs.back().back().group->rows.end != candidate.group->rows.begin)
        runs.emplace_back();
      runs.back().push_back(candidate);
    }
    return runs;
  }

  // Whether a run that is merged anyway should lose its deleted rows too.
  bool IsWorthMoving(const Run& run) const {
    const std::int64_t deleted = Sum(run, &Candidate::deleted);
    const std::int64_t rows = run.back().group->rows.end - run.front().group->rows.begin;
    // A long run becomes several files, one of which could have most of its deleted rows.
    const bool may_be_cut = Sum(run, &Candidate::bytes) > 2 * small_bytes_;
    return IsWasteful(deleted, rows) || std::ranges::any_of(run, [&](const Candidate& candidate) {
             return (purge_ && candidate.deleted > 0) ||
                    (may_be_cut && IsWasteful(candidate.deleted, candidate.group->rows.size()));
           });
  }

  void PlanPartition(Run others) {
    Run moving;
    std::vector<Run> merging;  // In place.
    Run lone;                  // Small groups that no run takes in.
    for (Run& run : AdjacentRuns(WithMoveCosts(TakeSmall(others)))) {
      if (Sum(run, &Candidate::files) < min_files_) {
        std::ranges::copy(run, std::back_inserter(lone));
      } else if (IsWorthMoving(run)) {
        for (const Candidate& candidate : run)
          (candidate.can_move ? moving : lone).push_back(candidate);
      } else {
        merging.push_back(std::move(run));
      }
    }
    const auto take_moving = [&](Run& from, bool Candidate::* moves) {
      std::ranges::copy_if(from, std::back_inserter(moving), moves);
      std::erase_if(from, std::mem_fn(moves));
    };
    take_moving(others, &Candidate::must_move);
    take_moving(lone, &Candidate::must_move);
    // Small commits to several partitions interleave their row ids, so only new ids can join them.
    const auto may_gather = [](const Run& run) {
      return std::ranges::all_of(run, &Candidate::may_gather);
    };
    std::int64_t scattered = std::ranges::count_if(merging, may_gather) + (moving.empty() ? 0 : 1);
    for (const Candidate& candidate : lone) scattered += candidate.may_gather ? candidate.files : 0;
    if (scattered >= min_files_) {
      take_moving(lone, &Candidate::may_gather);
      for (Run& run : merging) {
        if (may_gather(run)) take_moving(run, &Candidate::may_gather);
      }
    }
    for (const Run& run : AdjacentRuns(lone)) {
      if (Sum(run, &Candidate::files) >= min_files_) {
        merging.push_back(run);
      } else {
        std::ranges::copy(run, std::back_inserter(others));
      }
    }
    for (const Candidate& candidate : others) {
      if (candidate.must_fold) merging.push_back({candidate});
    }
    for (const Run& run : merging) Add(run, /*renumbers=*/false);
    std::ranges::sort(moving, {}, [](const Candidate& candidate) { return candidate.group->rows; });
    Add(moving, /*renumbers=*/true);
  }

  void Add(const Run& run, bool renumbers) {
    if (run.empty()) return;
    Rewrite rewrite{.renumbers = renumbers,
                    .keeps_blobs = !renumbers && run.size() == 1 &&
                                   CanKeepBlobs(*run[0].group, schema_, purge_)};
    std::vector<RowRange> ranges;
    for (const Candidate& candidate : run) {
      rewrite.groups.push_back(candidate.group);
      AppendRange(ranges, candidate.group->rows);
      for (const auto& file : candidate.group->files)
        rewrite.bytes += rewrite.Replaces(*file) ? file->file.size() : 0;
    }
    rewrite.rows = RowsOfRanges(ranges);
    if (renumbers) rewrite.rows -= deleted_;
    plan_.rewrites.push_back(std::move(rewrite));
  }

  const TableSnapshot& snapshot_;
  const Schema& schema_;
  bool purge_;
  RowSet deleted_;
  std::int64_t min_files_;
  std::int64_t small_bytes_;
  std::string schema_obstacle_;
  std::map<const FileGroup*, std::int64_t> widest_index_;  // The rows of the largest shard over it.
  std::map<const FileGroup*, std::string> pinning_index_;
  // Under such an index that is stale in part. Merging their files would hide which part.
  std::set<const FileGroup*> frozen_;
  CompactionPlan plan_;
};

}  // namespace

bool Rewrite::Replaces(const DataFile& file) const {
  return !keeps_blobs || file.format != kBlobFormat;
}

bool HoldsOldValues(const FileGroup& group, const Schema& schema) {
  const auto is_old = [&](const Field* stored) {
    const Field* field = schema.FindById(stored->id);
    // A nested type may have lost a field.
    return field == nullptr || (!field->type.is_scalar() && !field->type.SameValues(stored->type));
  };
  return ReplacedBytes(group, schema) > 0 ||
         std::ranges::any_of(group.files, [&](const auto& file) {
           return !file->columns->partial.empty() ||
                  std::ranges::any_of(file->columns->whole, is_old);
         });
}

CompactionPlan PlanCompaction(const TableSnapshot& snapshot, bool purge, const RowSet& busy,
                              Context& context) {
  return Planner(snapshot, purge, context).Plan(busy);
}

}  // namespace lakesift
