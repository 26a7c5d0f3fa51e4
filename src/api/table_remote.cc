// The verbs that run on an executor, and the forms in which tables and filters travel.
#include <utility>

#include "api/rethrow.h"
#include "api/state.h"
#include "distributed/remote_index.h"
#include "distributed/remote_prepare.h"
#include "distributed/remote_search.h"
#include "distributed/snapshot_ref.h"
#include "distributed/worker.h"
#include "lakesift/table.h"

namespace lakesift {
namespace {

struct TableMessage {
  std::string folder;
  std::optional<std::string> pinned;
};
auto Members(TableMessage& table) { return std::tie(table.folder, table.pinned); }

struct FilterMessage {
  std::string snapshot;
  StandingFilter filter;
  std::int64_t count = 0;
  FilterReport report;
};
auto Members(FilterMessage& filter) {
  return std::tie(filter.snapshot, filter.filter, filter.count, filter.report);
}

}  // namespace

std::shared_ptr<arrow::Table> Table::SearchOn(Executor& executor, const Queries& queries,
                                              const SearchOptions& options) const try {
  Context context(options.control);
  const auto snapshot = state_->SnapshotFor(options.where, context);
  const auto& filter = options.where.filter;
  Driver driver(executor, *snapshot, options.control, context);
  return RemoteSearch(driver, queries, options,
                      filter ? filter->state_->Standing() : StandingFilter(), /*explains=*/false)
      .Run();
} catch (...) {
  Rethrow(state_->HeldFor(options.where));
}

Report Table::ExplainOn(Executor& executor, const Queries& queries, const SearchOptions& options,
                        bool analyze) const try {
  Context context(options.control);
  const auto snapshot = state_->SnapshotFor(options.where, context);
  const auto& filter = options.where.filter;
  Driver driver(executor, *snapshot, options.control, context);
  return ExplainRemoteSearch(driver, queries, options,
                             filter ? filter->state_->Standing() : StandingFilter(),
                             filter ? &filter->state_->prepared : nullptr, analyze);
} catch (...) {
  Rethrow(state_->HeldFor(options.where));
}

std::shared_ptr<const Filter> Table::PrepareOn(Executor& executor, const Where& where,
                                               const Control& control) const try {
  Context context(control);
  auto state = std::make_shared<Filter::State>();
  state->prepared.snapshot = state_->SnapshotFor(where, context);
  StandingFilter filter = where.filter ? where.filter->state_->Standing() : StandingFilter();
  filter.conditions.push_back({where.predicate, where.params, where.row_ids});
  Driver driver(executor, *state->prepared.snapshot, control, context);
  const std::int64_t count = PrepareOnWorkers(driver, filter, state->prepared.report);
  state->remote = {std::move(filter), count};
  return std::make_shared<const Filter>(Filter(std::move(state)));
} catch (...) {
  Rethrow(state_->HeldFor(where));
}

std::optional<std::int64_t> Table::CreateIndexOn(Executor& executor, std::string_view column,
                                                 const IndexOptions& options) const try {
  Context context(options.control);
  const TableStore& store = state_->WritableStore();
  const auto snapshot = store.Latest(context);
  Driver driver(executor, *snapshot, options.control, context);
  return CreateIndexOnWorkers(driver, store, column, options);
} catch (...) {
  Rethrow();
}

TaskOutput Table::ServeTask(std::string_view request, std::span<const std::string_view> inputs,
                            const Control& control) try {
  Context context(control);
  return RunRequest(request, inputs, context);
} catch (...) {
  Rethrow();
}

std::string Table::Serialize() const {
  TableMessage message{ReferTo(state_->store->folder())};
  if (state_->pinned) message.pinned = ReferTo(*state_->pinned);
  return ToWire(message);
}

Table Table::Deserialize(std::string_view bytes) {
  const auto message = FromWire<TableMessage>(bytes);
  State state(ResolveStore(message.folder));
  Context context;
  if (message.pinned) state.pinned = ResolveSnapshot(*message.pinned, context);
  return Table(std::make_shared<const State>(std::move(state)));
}

std::string Filter::Serialize() const {
  return ToWire(FilterMessage{ReferTo(*state_->prepared.snapshot), state_->Standing(), Count(),
                              state_->prepared.report});
}

std::shared_ptr<const Filter> Filter::Deserialize(std::string_view bytes) {
  auto message = FromWire<FilterMessage>(bytes);
  Context context;
  auto state = std::make_shared<State>();
  PreparedFilter& prepared = state->prepared;
  prepared.snapshot = ResolveSnapshot(message.snapshot, context);
  prepared.report = std::move(message.report);
  // So that what is derived from the rows is cached once, however often they arrive.
  prepared.id = CacheOwner().With(bytes);
  if (message.filter.rows && message.filter.conditions.empty()) {
    prepared.rows = *message.filter.rows & prepared.snapshot->stored_rows();
  } else {
    state->remote = {std::move(message.filter), message.count};
  }
  return std::make_shared<const Filter>(Filter(std::move(state)));
}

}  // namespace lakesift
