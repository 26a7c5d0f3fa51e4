// A worker's entry, the verbs that take an executor as an argument, and the forms in which tables
// and filters travel.
#include <utility>

#include "api/rethrow.h"
#include "api/state.h"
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

// A condition without its time. The times follow the message, and older ones have none.
struct UntimedCondition {
  Where where;
};
auto Members(UntimedCondition& condition) {
  return std::tie(condition.where.predicate, condition.where.params, condition.where.row_ids);
}

struct FilterMessage {
  std::string snapshot;
  std::optional<RowSet> rows;
  std::vector<UntimedCondition> conditions;
  std::int64_t count = 0;
  FilterReport report;
};
auto Members(FilterMessage& filter) {
  return std::tie(filter.snapshot, filter.rows, filter.conditions, filter.count, filter.report);
}

Control With(Executor& executor, Control control) {
  control.executor = &executor;
  return control;
}

template <typename Options>
Options With(Executor& executor, Options options) {
  options.control.executor = &executor;
  return options;
}

}  // namespace

std::shared_ptr<arrow::Table> Table::SearchOn(Executor& executor, const Queries& queries,
                                              const SearchOptions& options) const {
  return Search(queries, With(executor, options));
}

Report Table::ExplainOn(Executor& executor, const Queries& queries, const SearchOptions& options,
                        bool analyze) const {
  return Explain(queries, With(executor, options), analyze);
}

std::shared_ptr<const Filter> Table::PrepareOn(Executor& executor, const Where& where,
                                               const Control& control) const {
  return Prepare(where, With(executor, control));
}

std::optional<std::int64_t> Table::CreateIndexOn(Executor& executor, std::string_view column,
                                                 const IndexOptions& options) const {
  return CreateIndex(column, With(executor, options));
}

TaskOutput Table::ServeTask(std::string_view request, std::span<const std::string_view> inputs,
                            const Control& control) try {
  Context context(control);
  return RunRequest(request, inputs, context);
} catch (...) {
  Rethrow();
}

// `max_staleness` follows the message only if it is set, so that older pickles stay valid.
std::string Table::Serialize() const {
  TableMessage message{ReferTo(state_->store->folder())};
  if (state_->pinned) message.pinned = ReferTo(*state_->pinned);
  WireWriter writer(kWireVersion<TableMessage>);
  writer.Put(message);
  if (const std::int64_t millis = state_->store->max_staleness().count(); millis > 0)
    writer.Put(millis);
  return std::move(writer).Finish();
}

Table Table::Deserialize(std::string_view bytes) {
  WireReader reader(bytes, kWireVersion<TableMessage>);
  TableMessage message;
  reader.Get(message);
  std::int64_t millis = 0;
  if (!reader.done()) reader.Get(millis);
  reader.Finish();
  State state(ResolveStore(message.folder, std::chrono::milliseconds(millis)));
  Context context;
  if (message.pinned) state.pinned = ResolveSnapshot(*message.pinned, context);
  return Table(std::make_shared<const State>(std::move(state)));
}

std::string Filter::Serialize() const {
  FilterRecipe recipe = state_->Recipe();
  FilterMessage message{
      ReferTo(*state_->snapshot), std::move(recipe.rows), {}, Count(), state_->report};
  for (const Where& where : recipe.conditions) message.conditions.push_back({where});
  WireWriter writer(kWireVersion<FilterMessage>);
  writer.Put(message);
  for (const Where& where : recipe.conditions) writer.Put(where.now);
  return std::move(writer).Finish();
}

std::shared_ptr<const Filter> Filter::Deserialize(std::string_view bytes) {
  WireReader reader(bytes, kWireVersion<FilterMessage>);
  FilterMessage message;
  reader.Get(message);
  FilterRecipe recipe{.rows = std::move(message.rows)};
  for (UntimedCondition& condition : message.conditions) {
    if (!reader.done()) reader.Get(condition.where.now);
    recipe.conditions.push_back(std::move(condition.where));
  }
  reader.Finish();
  Context context;
  auto state = std::make_shared<State>();
  state->snapshot = ResolveSnapshot(message.snapshot, context);
  state->report = std::move(message.report);
  if (recipe.rows && recipe.conditions.empty()) {
    RowSet rows = *recipe.rows & state->snapshot->stored_rows();
    state->count = rows.size();
    // With this id, what is derived from the rows is cached once, however often they arrive.
    state->form = std::make_shared<const PreparedFilter>(std::move(rows), state->report,
                                                         CacheOwner().With(bytes));
  } else {
    state->count = message.count;
    state->form = std::move(recipe);
  }
  return std::make_shared<const Filter>(Filter(std::move(state)));
}

}  // namespace lakesift
