// What the public classes hold.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/context.h"
#include "distributed/standing_filter.h"
#include "lakesift/table.h"
#include "search/search.h"
#include "table/table_snapshot.h"
#include "table/table_store.h"

namespace lakesift {

struct Filter::State {
  // Stands in for the rows of `prepared`, if the workers of an executor hold them.
  struct Remote {
    StandingFilter filter;
    std::int64_t count = 0;
  };

  StandingFilter Standing() const {
    return remote ? remote->filter : StandingFilter{prepared.rows};
  }

  PreparedFilter prepared;
  std::optional<Remote> remote;
};

struct Table::State {
  explicit State(std::shared_ptr<const TableStore> opened);

  std::shared_ptr<const TableStore> store;
  std::uint64_t identity;  // Of the table that stood at the path when it was opened.
  std::shared_ptr<const TableSnapshot> pinned;  // Null for a table that follows its commits.

  // What one call reads.
  struct View {
    std::shared_ptr<const TableSnapshot> snapshot;
    const PreparedFilter* prepared = nullptr;         // Of `where.filter`.
    std::shared_ptr<const PreparedFilter> evaluated;  // Owns it, for a filter of workers.

    RowSet Rows(const Where& where, Context& context, FilterReport* report = nullptr) const;
  };

  std::shared_ptr<const TableSnapshot> Snapshot(Context& context) const;
  // Throws kInvalidArgument for a filter of another table or snapshot.
  std::shared_ptr<const TableSnapshot> SnapshotFor(const Where& where, Context& context) const;
  // That snapshot, with the filter's rows in this process.
  View ViewFor(const Where& where, Context& context) const;
  // The snapshot that the filter or the pin holds on to, or null.
  const TableSnapshot* HeldFor(const Where& where) const;
  // Throws kInvalidArgument if the table is pinned.
  const TableStore& WritableStore() const;
};

}  // namespace lakesift
