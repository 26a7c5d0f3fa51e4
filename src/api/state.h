// What the public classes hold.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "base/context.h"
#include "distributed/filter_recipe.h"
#include "lakesift/table.h"
#include "modify/row_chooser.h"
#include "table/read_newest.h"
#include "table/table_snapshot.h"
#include "table/table_store.h"

namespace lakesift {

// A filter's rows are either here, or on an executor's workers with the recipe here.
struct Filter::State {
  FilterRecipe Recipe() const;
  // The rows in this process, which evaluates the recipe if it must.
  std::shared_ptr<const PreparedFilter> Rows(Context& context) const;

  std::shared_ptr<const TableSnapshot> snapshot;
  std::variant<std::shared_ptr<const PreparedFilter>, FilterRecipe> form;
  std::int64_t count = 0;
  FilterReport report;
};

struct Table::State {
  explicit State(std::shared_ptr<const TableStore> opened);

  std::shared_ptr<const TableStore> store;
  std::uint64_t identity;  // Of the table that stood at the path when it was opened.
  std::shared_ptr<const TableSnapshot> pinned;  // Null for a table that follows its commits.

  // What one call reads.
  struct View {
    std::shared_ptr<const TableSnapshot> snapshot;
    std::shared_ptr<const PreparedFilter> prepared;  // Of `where.filter`, or null.

    RowSet Rows(const Where& where, Context& context, FilterReport* report = nullptr) const;
  };

  // The pinned one, or else the newest.
  std::shared_ptr<const TableSnapshot> Snapshot(Context& context) const;
  // The same, but it may be as old as `max_staleness` allows, and so may have lost its files.
  std::shared_ptr<const TableSnapshot> RecentSnapshot(Context& context) const;
  // Throws kInvalidArgument for a filter of another table or snapshot.
  std::shared_ptr<const TableSnapshot> SnapshotFor(const Where& where, Context& context) const;
  // That snapshot, with the filter's rows in this process.
  View ViewFor(const Where& where, Context& context) const;
  static View ViewOf(std::shared_ptr<const TableSnapshot> snapshot, const Where& where,
                     Context& context);
  // Returns verb(snapshot). That is as SnapshotFor gives it, or within `max_staleness` an older
  // one.
  template <typename Verb>
  auto Read(const Where& where, Context& context, const Verb& verb) const {
    if (pinned || where.filter) return verb(SnapshotFor(where, context));
    return ReadNewest(*store, {}, /*is_repeatable=*/false, context, verb);
  }
  // Returns verb(view), for a verb that looks only at rows which pass `where`. The other arguments
  // are as for ReadNewest.
  template <typename Verb>
  auto ReadPassing(const Where& where, ReadIntent intent, bool is_repeatable, Context& context,
                   const Verb& verb) const {
    if (pinned || where.filter) return verb(ViewFor(where, context));
    if (where.predicate && !intent.predicate)
      intent.predicate = [&](const Schema& schema) { return PredicateOf(where, schema); };
    return ReadNewest(*store, intent, is_repeatable, context,
                      [&](std::shared_ptr<const TableSnapshot> snapshot) {
                        return verb(View{std::move(snapshot)});
                      });
  }
  // The same with the whole snapshot, which is the newest whatever `max_staleness` is.
  template <typename Verb>
  auto ReadWhole(const Where& where, Context& context, const Verb& verb) const {
    if (where.filter) return verb(ViewFor(where, context));
    return ReadPassing({}, {.outlives_call = true}, /*is_repeatable=*/false, context, verb);
  }
  // Calls `verb` with a LocalRunner, or with a RemoteRunner if the options have an executor.
  template <typename Verb>
  auto WithRunner(const SearchOptions& options, const Verb& verb) const;
  // The snapshot of the filter or the pin, which may expire while it is held, or null. For Rethrow.
  const TableSnapshot* HeldFor(const Where& where) const;
  // The rows that `where` gives a write, which errors call `verb`. The arguments must outlive it.
  ChooseRows RowsToChange(const Where& where, std::string_view verb, Context& context) const;
  // Throws kInvalidArgument if the table is pinned, and kUnsupported if its store is only read.
  const TableStore& WritableStore() const;
};

}  // namespace lakesift
