#include "maintenance/compact.h"

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "indexing/index_refresh.h"
#include "maintenance/compaction_plan.h"
#include "maintenance/erasure.h"
#include "maintenance/rewritten_files.h"
#include "table/companion_files.h"
#include "table/vector_options.h"
#include "write/commit.h"
#include "write/conflicts.h"

namespace lakesift {
namespace {

void CheckCanRebuild(const TableSnapshot& snapshot) {
  for (const Field& field : snapshot.schema().fields) {
    for (const IndexFile& index : snapshot.IndexesOf(field)) {
      if (MayOutliveValues(snapshot, index) && !CanRebuild(snapshot, field, index))
        throw Unsupported("cannot purge the table: {}", CannotRebuildMessage(field, index));
    }
  }
}

// One attempt. Its data files are made from `base`, its indexes from whatever is newest once those
// are written, and both are then fitted to the snapshot that the commit follows.
class Compaction {
 public:
  // Adds to `busy` the rows of any files that other writers have changed under it.
  Compaction(const TableStore& store, const TableSnapshot& base, bool purge, RowSet& busy,
             Context& context)
      : store_(store),
        base_(base),
        purge_(purge),
        retrains_(purge && MayHaveRemovedValues(base)),
        busy_(busy),
        context_(context),
        plan_(Plan()),
        files_(store.location()),
        data_(base, plan_.rewrites, files_, context) {}

  void WarnOfWhatStays() const {
    if (!plan_.obstacle.empty()) context_.Warn("some files are not compacted: " + plan_.obstacle);
    WarnOfIndexesLeftBehind(base_, context_);
  }

  std::optional<std::int64_t> Run() {
    const std::shared_ptr<const TableSnapshot> indexed = store_.Latest(context_);
    CheckSameTable(base_, *indexed);
    const bool has_work = BuildIndexesOn(*indexed);
    if (!has_work && !(retrains_ && base_.meta().value().statistics)) return indexed->id();
    const auto rebase = [&](const TableSnapshot& latest) {
      Changes changes = DataChanges(latest);
      AddIndexChanges(*indexed, latest, changes);
      return changes;
    };
    return CommitRebased(store_, *indexed, rebase, files_, context_);
  }

 private:
  CompactionPlan Plan() const {
    CheckWritable(base_.schema());
    if (retrains_) CheckCanRebuild(base_);
    return PlanCompaction(base_, purge_, busy_, context_);
  }

  Changes DataChanges(const TableSnapshot& latest) {
    CheckNotRolledBack(base_, latest);
    if (const RowSet changed = data_.ChangedIn(latest); !changed.empty()) {
      busy_ |= changed;
      throw Conflict("another commit has changed files while they were being compacted");
    }
    Changes changes = data_.ApplyTo(latest, context_);
    changes.operation = purge_ ? Operation::kPurge : Operation::kCompact;
    changes.rows = RowChanges();
    changes.leaves_removed_values = purge_ && HasRemovedValuesSince(base_, latest, context_);
    // A merged file is as new as the newest of its rows, which may be newer than these.
    changes.confirmed_indexes = FreshIndexesOver(latest, data_.merged_rows());
    return changes;
  }

  // The index files that may not stay, whatever is built. Stale ones are left to that build.
  std::vector<std::string> OutdatedIndexes(const TableSnapshot& snapshot) const {
    std::set<std::string> staying;
    for (const Field& field : snapshot.schema().fields) {
      bool has_shards = false;
      for (const IndexFile& index : snapshot.IndexesOf(field)) {
        const bool must_go = data_.renumbered_rows().Intersects(index.rows) ||
                             (retrains_ && IsVectorIndexKind(index.kind));
        if (must_go && !CanRebuild(snapshot, field, index))
          throw Conflict("column \"{}\" has got a {} index meanwhile", field.name, index.kind);
        if (must_go || (HasGaps(snapshot, index) && CanRebuild(snapshot, field, index))) continue;
        staying.insert(index.name);
        has_shards = has_shards || IsVindexKind(index.kind);
      }
      for (const CompanionFile& companion : FindCompanions(snapshot, field)) {
        if (has_shards) staying.insert(companion.name);
      }
    }
    std::vector<std::string> names;
    for (const IndexEntry& entry : snapshot.index_entries()) {
      const bool is_index = entry.global_index || entry.index_type == kCompanionType;
      if (is_index && !staying.contains(entry.file_name)) names.push_back(entry.file_name);
    }
    return names;
  }

  // Returns whether there is anything to commit.
  bool BuildIndexesOn(const TableSnapshot& snapshot) {
    snapshot.DeletedRows(snapshot.stored_rows(), context_);  // Before they can expire.
    Changes changes = DataChanges(snapshot);
    changes.removed_indexes = indexes_.removed_indexes = OutdatedIndexes(snapshot);
    definitions_ = IndexDefinitions(snapshot, context_);
    first_new_row_ = data_.FirstNewRow(snapshot);
    if (definitions_.empty()) return !changes.empty();
    NewFiles scratch(store_.location());
    const auto staged = changes.empty() ? nullptr : Stage(snapshot, changes, scratch, context_);
    BuildIndexes(staged != nullptr ? *staged : snapshot, definitions_, indexes_, files_, context_,
                 {.compacts = true, .movable_from = first_new_row_});
    return !changes.empty() || !indexes_.empty();
  }

  void CheckOtherBuilds(const TableSnapshot& indexed, const TableSnapshot& latest) const {
    for (const IndexDefinition& index : definitions_) {
      const Field& field = *indexed.schema().FindById(index.field_id);
      const Field* now = latest.schema().FindById(index.field_id);
      if (now == nullptr || !now->type.SameValues(field.type) ||
          std::ranges::count(latest.IndexesOf(*now), index.kind, &IndexFile::kind) == 0) {
        throw Conflict("column \"{}\" or its index has changed meanwhile", field.name);
      }
    }
    const std::set<std::string_view> removed(indexes_.removed_indexes.begin(),
                                             indexes_.removed_indexes.end());
    for (const std::string& name : OutdatedIndexes(latest)) {
      if (!removed.contains(name))
        throw Conflict("another build has indexed rows while they were being compacted");
    }
  }

  void AddIndexChanges(const TableSnapshot& indexed, const TableSnapshot& latest,
                       Changes& changes) const {
    CheckOtherBuilds(indexed, latest);
    changes.removed_indexes = indexes_.removed_indexes;
    const auto is_renumbered = [&](RowRange rows) { return rows.begin >= first_new_row_; };
    for (const NewIndexFile& index : indexes_.added_indexes) {
      if (!is_renumbered(index.rows)) changes.added_indexes.push_back(index);
    }
    for (const NewCompanionFile& companion : indexes_.added_companions) {
      if (!is_renumbered(companion.span)) changes.added_companions.push_back(companion);
    }
    CheckIndexConflicts(indexed, latest, changes, Updates::kLeaveIndexesStale, context_);

    const std::int64_t shift = data_.FirstNewRow(latest) - first_new_row_;
    const auto shifted = [&](RowRange rows) {
      return RowRange{rows.begin + shift, rows.end + shift};
    };
    for (const NewIndexFile& index : indexes_.added_indexes) {
      if (is_renumbered(index.rows))
        changes.added_indexes.emplace_back(index).rows = shifted(index.rows);
    }
    for (const NewCompanionFile& companion : indexes_.added_companions) {
      if (is_renumbered(companion.span))
        changes.added_companions.emplace_back(companion).span = shifted(companion.span);
    }
  }

  const TableStore& store_;
  const TableSnapshot& base_;
  bool purge_;
  bool retrains_;  // Whether every vector index is built again, with new centroids.
  RowSet& busy_;
  Context& context_;
  CompactionPlan plan_;
  NewFiles files_;
  RewrittenFiles data_;

  std::vector<IndexDefinition> definitions_;
  Changes indexes_;
  RowId first_new_row_;  // As `indexes_` has it.
};

// Its result can call for another pass: sizes were estimated, and the codes of renumbered rows
// could not join others before their ids were certain. That is left for next time if others are
// writing.
std::optional<std::int64_t> CompactUntilSettled(const TableStore& store, bool purge,
                                                Context& context) {
  constexpr int kMostPasses = 4;
  RowSet busy;
  std::optional<std::int64_t> id;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    bool has_committed_alone = false;
    id = RetryOnConflict(store, context, [&](const auto& base) {
      if (pass > 0 && base->id() != id) return id;
      Compaction compaction(store, *base, purge, busy, context);
      if (pass == 0) compaction.WarnOfWhatStays();
      const std::optional<std::int64_t> committed = compaction.Run();
      has_committed_alone = committed == base->id().value_or(0) + 1;
      return committed;
    });
    if (!has_committed_alone || !busy.empty()) break;
  }
  return id;
}

}  // namespace

std::optional<std::int64_t> Compact(const TableStore& store, bool purge, Context& context) {
  const std::optional<std::int64_t> id = CompactUntilSettled(store, purge, context);
  if (!purge) return id;
  // A commit has to name the files that it removes, and their partitions. The next one need not.
  const auto forget_files = [&](const TableSnapshot& latest) -> std::optional<Changes> {
    if (!ManifestsHoldRemovedValues(latest, context)) return std::nullopt;
    return Changes{.operation = Operation::kCompact};
  };
  NewFiles files(store.location());
  return CommitRebased(store, *store.Latest(context), forget_files, files, context);
}

}  // namespace lakesift
