// The verbs that change or rewrite rows which the table has.
#include <utility>

#include "api/rethrow.h"
#include "api/state.h"
#include "api/table_import.h"
#include "base/errors.h"
#include "indexing/index_refresh.h"
#include "lakesift/table.h"
#include "maintenance/compact.h"
#include "maintenance/restore.h"
#include "modify/update.h"
#include "modify/upsert.h"
#include "write/table_writer.h"

namespace lakesift {
namespace {

// Row ids mean nothing in another snapshot, even in one that has been given the same id.
void CheckSameRowIds(const TableSnapshot& chosen_in, const TableSnapshot& latest,
                     std::string_view verb) {
  const SnapshotMeta then = chosen_in.meta().value_or(SnapshotMeta());
  const SnapshotMeta now = latest.meta().value_or(SnapshotMeta());
  if (then.id != now.id) {
    throw Conflict("the rows to {} are of snapshot {}, but the table is at {}; prepare again", verb,
                   then.id, now.id);
  }
  if (then.delta_manifest_list != now.delta_manifest_list) {
    throw Conflict("the rows to {} are of a snapshot {} that was since replaced; prepare again",
                   verb, then.id);
  }
}

void CheckHasKey(const std::vector<std::string>& key) {
  if (key.empty()) throw InvalidArgument("the key needs at least one column");
}

}  // namespace

ChooseRows Table::State::RowsToChange(const Where& where, std::string_view verb,
                                      Context& context) const {
  if (!where.predicate && !where.row_ids && !where.filter)
    throw InvalidArgument("{0} needs a filter; TRUE {0}s every row", verb);
  if (!where.filter && !where.row_ids) {
    return [&context, where = WithNow(where)](const TableSnapshot& snapshot, const RowSet& within) {
      return EvaluateFilter(snapshot, PredicateOf(where, snapshot.schema()), within,
                            ScalarIndexUse::kWhenCheaper, context);
    };
  }
  return [&, verb, view = ViewFor(where, context)](const TableSnapshot& snapshot,
                                                   const RowSet& within) {
    CheckSameRowIds(*view.snapshot, snapshot, verb);
    return view.Rows(where, context) & within;
  };
}

std::optional<std::int64_t> Table::Delete(const Where& where, const Control& control) const try {
  Context context(control);
  const TableStore& store = state_->WritableStore();
  const ChooseRows choose = state_->RowsToChange(where, "delete", context);
  return DeleteRows(
      store, [&](const TableSnapshot& base) { return choose(base, base.stored_rows()); }, context);
} catch (...) {
  Rethrow(state_->HeldFor(where));
}

std::optional<std::int64_t> Table::Upsert(const Data& data, const std::vector<std::string>& key,
                                          const Control& control) const try {
  Context context(control);
  const TableStore& store = state_->WritableStore();
  CheckHasKey(key);
  const auto [base, rows] = ImportToAdd(data, store, context, key);
  return lakesift::Upsert(store, *base, *rows.batches, ResolveKey(base->schema(), key), context);
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Table::Update(const Data& values, const Where& where,
                                          const Control& control) const try {
  Context context(control);
  const TableStore& store = state_->WritableStore();
  const ChooseRows choose = state_->RowsToChange(where, "update", context);
  const std::shared_ptr<const TableSnapshot> base = store.Latest(context);
  Import row = ImportGivenColumns(values, *base, context);
  return UpdateRows(store, *base, std::move(row.fields), *row.batches, choose, context);
} catch (...) {
  Rethrow(state_->HeldFor(where));
}

std::optional<std::int64_t> Table::UpdateFromText(
    const std::map<std::string, std::optional<std::string>>& values, const Where& where,
    const Control& control) const try {
  Context context(control);
  const TableStore& store = state_->WritableStore();
  const ChooseRows choose = state_->RowsToChange(where, "update", context);
  const std::shared_ptr<const TableSnapshot> base = store.Latest(context);
  Import row = ImportTextValues(values, *base, context);
  return UpdateRows(store, *base, std::move(row.fields), *row.batches, choose, context);
} catch (...) {
  Rethrow(state_->HeldFor(where));
}

std::optional<std::int64_t> Table::UpdateByKey(const Data& data,
                                               const std::vector<std::string>& key,
                                               const Control& control) const try {
  Context context(control);
  const TableStore& store = state_->WritableStore();
  CheckHasKey(key);
  const std::shared_ptr<const TableSnapshot> base = store.Latest(context);
  Import rows = ImportGivenColumns(data, *base, context, key);
  return lakesift::UpdateByKey(store, *base, std::move(rows.fields), *rows.batches,
                               ResolveKey(base->schema(), key), context);
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Table::Compact(const CompactOptions& options) const try {
  Context context(options.control);
  return lakesift::Compact(state_->WritableStore(), options.purge, context);
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Table::Restore(const RestoreOptions& options) const try {
  Context context(options.control);
  return lakesift::Restore(state_->WritableStore(), options, context);
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Table::RefreshIndexes(const Control& control) const try {
  Context context(control);
  return lakesift::RefreshIndexes(state_->WritableStore(), context);
} catch (...) {
  Rethrow();
}

}  // namespace lakesift
