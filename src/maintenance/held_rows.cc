#include "maintenance/held_rows.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/errors.h"
#include "format/commit_record.h"
#include "format/manifest.h"
#include "maintenance/compaction_plan.h"
#include "maintenance/erasure.h"
#include "maintenance/row_counts.h"
#include "table/column_sources.h"

namespace lakesift {
namespace {

// Whether its files hold rows or values that even it does not show, or columns that `now` lacks.
bool HoldsHiddenData(const TableSnapshot& held, const Schema& now, Context& context) {
  const auto has_lasting_index = [&](const Field& field) {
    return std::ranges::any_of(held.IndexesOf(field), [&](const IndexFile& index) {
      return MayOutliveValues(held, index);
    });
  };
  return std::ranges::any_of(held.groups(),
                             [&](const FileGroup& group) { return HoldsOldValues(group, now); }) ||
         (MayHaveRemovedValues(held) &&
          std::ranges::any_of(held.schema().fields, has_lasting_index)) ||
         !held.DeletedRows(held.stored_rows(), context).empty();
}

// The id of the newest snapshot that `held`, of another branch, is known to share with `latest`.
std::int64_t SharedHistoryEnd(const TableSnapshot& held, const TableSnapshot& latest) {
  std::int64_t end = 0;
  for (const FileGroup& group : held.groups()) {
    for (const FileGroup& ours : latest.GroupsIn(group.rows)) {
      for (const auto& file : group.files) {
        // pypaimon gives some blob files a number that is no snapshot's id.
        if (file->sequence_number > held.id()) continue;
        const auto is_same = [&](const auto& other) { return other->name == file->name; };
        if (std::ranges::any_of(ours.files, is_same)) end = std::max(end, file->sequence_number);
      }
    }
  }
  return end;
}

// Whether `latest` has every row of `held` under the same id, with no value written after `id`.
bool ShowsSameRows(const TableSnapshot& latest, const TableSnapshot& held, std::int64_t id,
                   Context& context) {
  if (latest.LiveRows(held.stored_rows() & latest.stored_rows(), context) != held.stored_rows()) {
    return false;
  }
  return std::ranges::all_of(held.schema().fields, [&](const Field& then) {
    const Field* field = latest.schema().FindById(then.id);
    return field == nullptr ||
           std::ranges::none_of(latest.SourcesOf(*field), [&](const ColumnSource& source) {
             return source.file != nullptr && SequenceNumberOf(source) > id &&
                    held.stored_rows().Intersects(source.rows);
           });
  });
}

class HeldRowFinder {
 public:
  HeldRowFinder(const TableSnapshot& latest, const Holders& holders, Context& context)
      : latest_(latest), chain_(holders.snapshots), context_(context) {
    while (chain_.front().kind == Holder::Kind::kStray) chain_ = chain_.subspan(1);
  }

  bool MayHoldDeletedRows(const Holder& holder) {
    const TableFolder& ours = latest_.folder();
    const SnapshotMeta& meta = holder.file.meta;
    try {
      const TableFolder folder =
          TableFolder(ours.location(), holder.branch, ours.storage()).Stamped();
      const TableSnapshot held(folder, meta, folder.ReadSchema(meta.schema_id)->schema,
                               CacheOwner::Unique(), context_);
      if (HoldsHiddenData(held, latest_.schema(), context_)) return true;
      // A rollback removes the tags of the snapshots that it removes.
      const bool is_ancestor = holder.branch == ours.branch() || IsInChain(meta);
      return !(is_ancestor && HasOnlyGrownSince(meta.id)) &&
             !ShowsSameRows(latest_, held, is_ancestor ? meta.id : SharedHistoryEnd(held, latest_),
                            context_);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled || error.kind() == ErrorKind::kIo) throw;
      return true;
    }
  }

 private:
  bool IsInChain(const SnapshotMeta& meta) const {
    return DescendsFrom(chain_.front().file.meta, meta).value_or(false) ||
           std::ranges::any_of(chain_, [&](const Holder& ours) {
             return ours.file.meta.delta_manifest_list == meta.delta_manifest_list;
           });
  }

  // Whether it is known that no snapshot after this one deletes or updates a row. That
  // holds even where compaction has given rows other ids.
  bool HasOnlyGrownSince(std::int64_t id) {
    if (id >= CommitRecord::After(latest_.meta()).last_removal) return true;
    if (!last_change_) {
      std::size_t end = chain_.size();
      for (; end > 0; --end) {
        context_.CheckCancelled();
        const RowCounts counts = CountRowChanges(latest_.folder(), chain_[end - 1].file.meta,
                                                 end > 1 ? &chain_[end - 2].file.meta : nullptr);
        if (counts.deleted != 0 || counts.updated != 0) break;
      }
      last_change_ = chain_.front().file.meta.id + static_cast<std::int64_t>(end) - 1;
    }
    return id >= *last_change_;
  }

  const TableSnapshot& latest_;
  std::span<const Holder> chain_;
  Context& context_;
  std::optional<std::int64_t> last_change_;  // The newest snapshot that may have changed a row.
};

}  // namespace

DeletedRowHolders FindDeletedRowHolders(const TableSnapshot& latest, const Holders& holders,
                                        Context& context) {
  constexpr std::string_view kTagPrefix = "/tag-";
  HeldRowFinder finder(latest, holders, context);
  DeletedRowHolders found;
  std::set<std::string_view> started;  // The branches whose oldest snapshot has been looked at.
  for (const Holder& holder : holders.others) {
    const bool is_oldest =
        holder.kind == Holder::Kind::kSnapshot && started.insert(holder.branch).second;
    if ((!is_oldest && holder.kind != Holder::Kind::kTag) ||
        found.branches.contains(holder.branch) || !finder.MayHoldDeletedRows(holder)) {
      continue;
    }
    if (holder.branch == latest.folder().branch()) {
      found.tags.insert(holder.path.substr(holder.path.rfind('/') + kTagPrefix.size()));
    } else {
      found.branches.insert(holder.branch);
    }
  }
  return found;
}

}  // namespace lakesift
