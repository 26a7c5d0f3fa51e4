#include "table/merge_losers.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/row_ranges.h"
#include "format/partition.h"
#include "io/thread_pool.h"
#include "table/bucket_merge.h"
#include "table/key_layout.h"

namespace lakesift {
namespace {

struct Losers {
  static constexpr bool kProtected = true;

  std::size_t bytes() const { return rows.bytes(); }

  RowSet rows;
};

// A snapshot's buckets that need a merge.
struct MergePlan {
  static constexpr bool kProtected = true;

  struct Bucket {
    std::vector<std::size_t> groups;  // Positions in the snapshot's.
    std::int64_t rows = 0;
    CacheOwner id;  // Of all that its losers depend on.
  };
  struct Member {
    RowRange rows;
    std::size_t bucket = 0;
  };

  std::size_t bytes() const {
    return std::span(buckets).size_bytes() + files.size() * (sizeof(Member) + sizeof(std::size_t));
  }

  std::vector<Bucket> buckets;
  std::vector<Member> files;  // Ascending.
  std::int64_t rows = 0;
  // Combining rows makes values that no file has, so a filter cannot rule a bucket out.
  bool checks_every_bucket = false;
};

std::vector<const DataFile*> FilesAt(const TableSnapshot& snapshot,
                                     std::span<const std::size_t> groups) {
  std::vector<const DataFile*> files;
  for (const std::size_t group : groups) files.push_back(snapshot.groups()[group].anchor);
  return files;
}

// By values, since writers encode one partition in different bytes.
std::vector<std::vector<std::size_t>> GroupsByBucket(const TableSnapshot& snapshot) {
  std::map<std::vector<Value>, std::map<int, std::vector<std::size_t>>, PartitionOrder> partitions;
  for (std::size_t i = 0; const FileGroup& group : snapshot.groups())
    partitions[group.partition][group.anchor->entry->bucket].push_back(i++);
  std::vector<std::vector<std::size_t>> buckets;
  for (auto& [partition, numbered] : partitions) {
    for (auto& [number, groups] : numbered) buckets.push_back(std::move(groups));
  }
  return buckets;
}

// That of the table's options and deletion vectors.
CacheOwner RulesIdOf(const TableSnapshot& snapshot) {
  const bool has_vectors = std::ranges::count(snapshot.index_entries(), kDeletionVectorsType,
                                              &IndexEntry::index_type) > 0;
  if (has_vectors) return snapshot.cache_owner();
  return snapshot.folder().ReadSchema(snapshot.schema().id)->id;
}

MergePlan PlanMerges(const TableSnapshot& snapshot) {
  MergePlan plan{.checks_every_bucket = MergeEngineOf(snapshot.schema()) != "deduplicate"};
  const CacheOwner rules = RulesIdOf(snapshot);
  for (std::vector<std::size_t>& groups : GroupsByBucket(snapshot)) {
    const std::vector<const DataFile*> files = FilesAt(snapshot, groups);
    if (!NeedsMerge(snapshot.schema(), files)) continue;
    MergePlan::Bucket bucket{.groups = std::move(groups), .id = rules};
    for (const DataFile* file : files) {
      bucket.rows += file->rows.size();
      bucket.id = bucket.id.With(file->file.id()).With(file->rows.begin.value);
      plan.files.push_back({file->rows, plan.buckets.size()});
    }
    plan.rows += bucket.rows;
    plan.buckets.push_back(std::move(bucket));
  }
  std::ranges::sort(plan.files, {}, &MergePlan::Member::rows);
  return plan;
}

RowSet LosersOf(const TableSnapshot& snapshot, std::span<const MergePlan::Bucket* const> buckets,
                Context& context) {
  std::vector<std::shared_ptr<const Losers>> parts(buckets.size());
  ParallelFor(buckets.size(), [&](std::size_t i) {
    parts[i] = Cache::Global().GetOrLoad<Losers>({buckets[i]->id}, context, [&] {
      const std::vector<const DataFile*> files = FilesAt(snapshot, buckets[i]->groups);
      RowSet stored;
      for (const DataFile* file : files) stored.Add(file->rows);
      return Losers{
          FindMergeLosers(snapshot, files, snapshot.MaskedRows(stored, context), context)};
    });
  });
  RowSet rows;
  for (const auto& part : parts) rows |= part->rows;
  return rows;
}

// Those that hold some of `rows`; or all, if that would be half of their rows anyway.
std::vector<const MergePlan::Bucket*> BucketsFor(const MergePlan& plan, const RowSet& rows) {
  std::vector<bool> touched(plan.buckets.size(), plan.checks_every_bucket);
  std::int64_t touched_rows = 0;
  ForEachHolding(std::span(plan.files), rows, [&](const MergePlan::Member& file) {
    if (!touched[file.bucket]) touched_rows += plan.buckets[file.bucket].rows;
    touched[file.bucket] = true;
  });
  std::vector<const MergePlan::Bucket*> buckets;
  for (std::size_t i = 0; i < touched.size(); ++i) {
    if (touched[i] || 2 * touched_rows > plan.rows) buckets.push_back(&plan.buckets[i]);
  }
  return buckets;
}

}  // namespace

void RemoveMergeLosers(const TableSnapshot& snapshot, RowSet& rows, Context& context) {
  Cache& cache = Cache::Global();
  const CacheKey key{snapshot.cache_owner()};
  if (const auto all = cache.Find<Losers>(key)) {
    rows -= all->rows;
    return;
  }
  const auto plan = cache.GetOrLoad<MergePlan>(key, [&] { return PlanMerges(snapshot); });
  const std::vector<const MergePlan::Bucket*> buckets = BucketsFor(*plan, rows);
  RowSet losers = LosersOf(snapshot, buckets, context);
  rows -= losers;
  if (buckets.size() == plan->buckets.size()) cache.Insert(key, Losers{std::move(losers)});
}

}  // namespace lakesift
