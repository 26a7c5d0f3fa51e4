// The verbs for a table's past: history, tags and expiry.
#include "api/rethrow.h"
#include "api/state.h"
#include "catalog/catalog_table.h"
#include "lakesift/table.h"
#include "maintenance/expire.h"
#include "maintenance/history.h"
#include "maintenance/tags.h"

namespace lakesift {

std::shared_ptr<arrow::Table> Table::History(const Control& control) const try {
  Context context(control);
  return ReadHistory(state_->store->folder(), state_->pinned.get(), context);
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Table::TagSnapshot(std::string_view name, std::int64_t snapshot) const
    try {
  Context context;
  return lakesift::CreateTag(state_->WritableStore(), std::string(name), snapshot, context);
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Table::DropTag(std::string_view name) const try {
  const TableFolder& folder = state_->WritableStore().folder();
  const std::optional<std::int64_t> newest = folder.LatestSnapshotId();
  lakesift::DropTag(folder, std::string(name));
  return newest;
} catch (...) {
  Rethrow();
}

Report Table::Expire(const ExpireOptions& options) const try {
  Context context(options.control);
  const TableStore& store = state_->WritableStore();
  if (const CatalogTable* catalog = store.folder().catalog()) catalog->Refuse("expire snapshots");
  return lakesift::Expire(store, options, context);
} catch (...) {
  Rethrow();
}

}  // namespace lakesift
