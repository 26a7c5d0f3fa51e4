#include "maintenance/advice.h"

#include <fmt/ranges.h>

#include <map>
#include <set>
#include <string>

#include "base/text.h"
#include "catalog/catalog_table.h"
#include "indexing/index_plan.h"
#include "indexing/index_refresh.h"
#include "maintenance/compaction_plan.h"
#include "maintenance/expire.h"
#include "table/column_reader.h"
#include "table/table_rules.h"
#include "table/vector_options.h"

namespace lakesift {
namespace {

// Scanning so many rows for each query costs about as much as searching an index.
constexpr std::int64_t kRowsWorthIndexing = 10'000;
// An index is also worth extending once it lacks one row in this many.
constexpr std::int64_t kLackingDivisor = 100;
// So many old snapshots are worth telling of before their time is up.
constexpr std::int64_t kManySnapshots = 20;

// The fresh rows of each of the column's indexes that lakesift builds, by kind.
std::map<std::string, RowSet> CoverageOf(const TableSnapshot& snapshot, const Field& field) {
  std::map<std::string, RowSet> coverage;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (CanRebuild(snapshot, field, index)) coverage[index.kind] |= index.fresh_rows;
  }
  return coverage;
}

void AdviseCompact(const TableSnapshot& snapshot, std::vector<Advice>& advice, Context& context) {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::int64_t dropped = 0;
  for (const Rewrite& rewrite : PlanCompaction(snapshot, /*purge=*/false, {}, context).rewrites) {
    for (const FileGroup* group : rewrite.groups) {
      files += std::ranges::count_if(group->files,
                                     [&](const auto& file) { return rewrite.Replaces(*file); });
      dropped += group->rows.size();
    }
    bytes += rewrite.bytes;
    dropped -= rewrite.rows.size();
  }
  std::vector<std::string> gains;
  if (files > 0)
    gains.push_back(
        fmt::format("rewrite data files ({}, {})", WithCommas(files), HumanBytes(bytes)));
  if (dropped > 0) gains.push_back(fmt::format("drop deleted rows ({})", WithCommas(dropped)));
  for (const Field& field : snapshot.schema().fields) {
    for (const auto& [kind, rows] : CoverageOf(snapshot, field)) {
      // Rows that a shard would only be extended by are the business of `index`.
      const RowSet merged = RowsOfSmallShards(snapshot, field, kind, context);
      std::set<RowRange> shards;
      for (const IndexFile& index : snapshot.IndexesOf(field)) {
        if (index.kind == kind && merged.Intersects(index.rows)) shards.insert(index.rows);
      }
      if (shards.size() > merged.Ranges().size())
        gains.push_back(fmt::format("merge the small {} shards of \"{}\"", kind, field.name));
    }
  }
  if (!gains.empty())
    advice.push_back({"compact", fmt::format("it would {}", fmt::join(gains, ", "))});
}

void AdviseExpire(const TableSnapshot& snapshot, std::vector<Advice>& advice) {
  const SnapshotMeta& meta = snapshot.meta().value();
  const std::int64_t old = meta.id - snapshot.folder().EarliestSnapshotId().value_or(meta.id);
  if (old <= 0) return;
  if (const std::int64_t due = CountExpirable(snapshot); due > 0) {
    advice.push_back({"expire", fmt::format("it would remove old snapshots ({} of {})",
                                            WithCommas(due), WithCommas(old))});
  } else if (old >= kManySnapshots || meta.commit_kind == "COMPACT") {
    advice.push_back(
        {"expire", fmt::format("old snapshots ({}) keep their files; none is due yet, but "
                               "older_than (--older-than) can shorten the wait",
                               WithCommas(old))});
  }
}

void AdviseIndex(const TableSnapshot& snapshot, std::vector<Advice>& advice, Context& context) {
  const RowSet live = snapshot.LiveRows(snapshot.stored_rows(), context);
  for (const Field& field : snapshot.schema().fields) {
    const bool lacks_vector_index =
        field.type.is_vector() &&
        std::ranges::none_of(snapshot.IndexesOf(field), IsVectorIndexKind, &IndexFile::kind);
    if (lacks_vector_index && live.size() >= kRowsWorthIndexing &&
        MayHaveValues(snapshot, field, live, context)) {
      advice.push_back({"index", fmt::format("vector column \"{}\" has no index", field.name)});
    }
    for (const auto& [kind, covered] : CoverageOf(snapshot, field)) {
      const RowSet uncovered = live - covered;
      const std::int64_t lacking = uncovered.size();
      if (lacking < kRowsWorthIndexing && lacking <= live.size() / kLackingDivisor) continue;
      if (field.type.is_vector() && !MayHaveValues(snapshot, field, uncovered, context)) continue;
      advice.push_back(
          {"index", fmt::format("the {} index of \"{}\" lacks {} of {} rows", kind, field.name,
                                WithCommas(lacking), WithCommas(live.size()))});
    }
  }
}

}  // namespace

std::vector<Advice> AdviseOn(const TableSnapshot& latest, Context& context) {
  std::vector<Advice> advice;
  if (!latest.meta()) return advice;
  try {
    CheckWritable(latest.schema());
    latest.folder().file_system().CheckWritable(latest.location().path);
    const CatalogTable* catalog = latest.folder().catalog();
    if (catalog != nullptr) catalog->CheckWritable();
    AdviseCompact(latest, advice, context);
    if (catalog == nullptr) AdviseExpire(latest, advice);
    AdviseIndex(latest, advice, context);
  } catch (const Error& error) {
    // What would stop those verbs does not stop a description of the table.
    if (error.kind() == ErrorKind::kCancelled || error.kind() == ErrorKind::kIo) throw;
  }
  return advice;
}

}  // namespace lakesift
