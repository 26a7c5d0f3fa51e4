#include "api/state.h"

#include <utility>

#include "base/errors.h"
#include "catalog/catalog_table.h"
#include "distributed/snapshot_ref.h"

namespace lakesift {
namespace {

std::string NameOf(const TableSnapshot& snapshot) {
  return fmt::format("snapshot {} (schema {})", snapshot.id().value_or(0), snapshot.schema().id);
}

}  // namespace

FilterRecipe Filter::State::Recipe() const {
  if (const auto* recipe = std::get_if<FilterRecipe>(&form)) return *recipe;
  return {.rows = std::get<std::shared_ptr<const PreparedFilter>>(form)->rows};
}

std::shared_ptr<const PreparedFilter> Filter::State::Rows(Context& context) const {
  const auto* recipe = std::get_if<FilterRecipe>(&form);
  if (recipe == nullptr) return std::get<std::shared_ptr<const PreparedFilter>>(form);
  const RowRange all = snapshot->stored_rows().Bounds();
  return EvaluateRecipe(*snapshot, all, EncodeRecipe(*snapshot, all, *recipe), {}, context);
}

Table::State::State(std::shared_ptr<const TableStore> opened)
    : store(std::move(opened)), identity(store->FirstIdentity()) {}

RowSet Table::State::View::Rows(const Where& where, Context& context, FilterReport* report) const {
  return AllowedRows(*snapshot, where, prepared.get(), ScalarIndexUse::kWhenCheaper, context,
                     report);
}

std::shared_ptr<const TableSnapshot> Table::State::Snapshot(Context& context) const {
  return pinned ? pinned : store->Load(*store->CheckHead(), {}, context);
}

std::shared_ptr<const TableSnapshot> Table::State::RecentSnapshot(Context& context) const {
  return Read({}, context, [](std::shared_ptr<const TableSnapshot> snapshot) { return snapshot; });
}

std::shared_ptr<const TableSnapshot> Table::State::SnapshotFor(const Where& where,
                                                               Context& context) const {
  if (!where.filter) return Snapshot(context);

  const std::shared_ptr<const TableSnapshot>& snapshot = where.filter->state_->snapshot;
  const TableFolder& ours = store->folder();
  const TableFolder& theirs = snapshot->folder();
  if (theirs.location().path != ours.location().path || theirs.branch() != ours.branch()) {
    throw InvalidArgument("the filter was prepared on another table: {}, branch {}",
                          theirs.location().path, theirs.branch());
  }
  if (theirs.file_system().service() != ours.file_system().service()) {
    throw InvalidArgument("the filter was prepared on another table, with other storage settings");
  }
  if (theirs.identity() != identity && theirs.identity() != ours.Stamped().identity()) {
    throw InvalidArgument("the filter was prepared on another table, which stood at {} before",
                          ours.location().path);
  }
  if (pinned && !AreSameVersion(*pinned, *snapshot)) {
    throw InvalidArgument("the filter was prepared on {}, but the table is pinned to {}",
                          NameOf(*snapshot), NameOf(*pinned));
  }
  return snapshot;
}

Table::State::View Table::State::ViewFor(const Where& where, Context& context) const {
  return ViewOf(SnapshotFor(where, context), where, context);
}

Table::State::View Table::State::ViewOf(std::shared_ptr<const TableSnapshot> snapshot,
                                        const Where& where, Context& context) {
  return {std::move(snapshot), where.filter ? where.filter->state_->Rows(context) : nullptr};
}

const TableSnapshot* Table::State::HeldFor(const Where& where) const {
  return where.filter ? where.filter->state_->snapshot.get() : pinned.get();
}

const TableStore& Table::State::WritableStore() const {
  if (pinned) {
    throw InvalidArgument("{} is pinned to {} and so is read-only; open it plainly to write",
                          store->location().path, NameOf(*pinned));
  }
  const TableFolder& folder = store->folder();
  folder.file_system().CheckWritable(folder.location().path);
  if (folder.catalog() != nullptr) folder.catalog()->CheckWritable();
  return *store;
}

}  // namespace lakesift
