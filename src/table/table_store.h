// Opens a table, and finds and loads its snapshots.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "base/context.h"
#include "lakesift/options.h"
#include "table/table_folder.h"
#include "table/table_snapshot.h"

namespace lakesift {

// One branch of a table. Safe to share between threads.
class TableStore {
 public:
  // Uses `options.branch` and `options.storage`. Throws kNotFound if there is no such table or
  // branch, and kUnsupported for a table that lakesift cannot read.
  static std::shared_ptr<TableStore> Open(std::string_view path, const OpenOptions& options);
  static std::shared_ptr<TableStore> Open(Location location, const OpenOptions& options);
  // Checks nothing.
  explicit TableStore(TableFolder folder) : folder_(std::move(folder)) {}

  const Location& location() const { return folder_.location(); }
  const TableFolder& folder() const { return folder_; }

  // The newest snapshot under the newest schema. When nothing has changed this takes a few Stat
  // calls and returns the same object, also from another store of the same table. Throws
  // kUnsupported if an option rules out reading the table.
  std::shared_ptr<const TableSnapshot> Latest(Context& context) const;
  // The same, but even if an option rules out reading, so that the option can be changed.
  std::shared_ptr<const TableSnapshot> LatestForOptions(Context& context) const;
  // The one that `options.snapshot`, `tag` or `as_of` names, under its own schema. With
  // none of them, Latest.
  std::shared_ptr<const TableSnapshot> Find(const OpenOptions& options, Context& context) const;
  // Loads a known snapshot, such as one that another process pinned.
  std::shared_ptr<const TableSnapshot> At(const std::optional<SnapshotMeta>& snapshot,
                                          std::int64_t schema_id, Context& context) const;

 private:
  struct Newest;

  std::shared_ptr<const Newest> FindNewest(Context& context) const;
  std::shared_ptr<const Newest> LoadNewest(Context& context) const;

  TableFolder folder_;
  mutable std::shared_ptr<const Newest> newest_;
};

}  // namespace lakesift
