// The verbs that read.
#include "lakesift/table.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "api/rethrow.h"
#include "api/state.h"
#include "base/errors.h"
#include "check/check.h"
#include "distributed/remote_prepare.h"
#include "distributed/remote_runner.h"
#include "maintenance/advice.h"
#include "search/local_runner.h"
#include "search/prefetch.h"
#include "search/routes.h"
#include "search/similar_row.h"
#include "search/warm.h"
#include "table/describe.h"
#include "table/expiry.h"
#include "table/scan.h"
#include "types/arrow_types.h"
#include "types/blob_columns.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

bool IsReadable(const DataType& type) {
  return type.kind != TypeKind::kOther &&
         std::ranges::all_of(type.children, IsReadable, &Field::type);
}

std::vector<Field> ScanFields(const Schema& schema,
                              const std::optional<std::vector<std::string>>& select) {
  std::vector<Field> fields;
  if (!select) {
    std::ranges::copy_if(schema.fields, std::back_inserter(fields),
                         [](const Field& field) { return !HoldsBlobs(field.type); });
    return fields;
  }
  for (const std::string& name : *select) {
    const Field field = ResolveColumn(schema, name);
    if (std::ranges::any_of(fields, std::bind_front(IsSameColumn, std::cref(field)))) {
      throw InvalidArgument("column \"{}\" is selected twice", field.name);
    }
    fields.push_back(field);
  }
  return fields;
}

// A copy whose filter has its time set, unless that needs none.
template <typename Options>
std::optional<Options> CopyWithNow(const Options& options) {
  if (!options.where.predicate || options.where.now) return std::nullopt;
  std::optional<Options> copy = options;
  copy->where.now = NowOf(options.where);
  return copy;
}

}  // namespace

std::int64_t Filter::Count() const { return state_->count; }

std::optional<std::int64_t> Filter::snapshot_id() const { return state_->snapshot->id(); }

Table::Table(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Table Table::Open(std::string_view path, const OpenOptions& options) try {
  State state(TableStore::Open(path, options));
  if (options.snapshot || options.tag || options.as_of) {
    Context context;
    state.pinned = state.store->Find(options, context);
  }
  return Table(std::make_shared<const State>(std::move(state)));
} catch (...) {
  Rethrow();
}

Table Table::Pin() const try {
  Context context;
  State state = *state_;
  state.pinned = state_->Snapshot(context);
  return Table(std::make_shared<const State>(std::move(state)));
} catch (...) {
  Rethrow();
}

bool Table::is_pinned() const { return state_->pinned != nullptr; }

const std::string& Table::path() const { return state_->store->location().path; }

std::optional<std::int64_t> Table::snapshot_id() const try {
  Context context;
  return state_->RecentSnapshot(context)->id();
} catch (...) {
  Rethrow();
}

std::shared_ptr<arrow::Schema> Table::schema() const try {
  Context context;
  const auto snapshot = state_->RecentSnapshot(context);
  arrow::FieldVector fields;
  for (const Field& field : snapshot->schema().fields) {
    const bool is_readable =
        IsReadable(field.type) && !WhyBlobsAreRefused(snapshot->schema(), field);
    fields.push_back(is_readable ? ToArrowField(field) : arrow::field(field.name, arrow::null()));
  }
  return arrow::schema(std::move(fields));
} catch (...) {
  Rethrow();
}

template <typename Verb>
auto Table::State::WithRunner(const SearchOptions& options, const Verb& verb) const {
  Context context(options.control);
  return Read(options.where, context, [&](const std::shared_ptr<const TableSnapshot>& snapshot) {
    if (options.control.executor == nullptr) {
      const View view = ViewOf(snapshot, options.where, context);
      LocalRunner runner(*view.snapshot, view.prepared.get(), context);
      return verb(runner);
    }
    const Filter::State* filter =
        options.where.filter ? options.where.filter->state_.get() : nullptr;
    RemoteRunner runner(*snapshot, options.control,
                        filter != nullptr ? filter->Recipe() : FilterRecipe(),
                        filter != nullptr ? &filter->report : nullptr, context);
    return verb(runner);
  });
}

std::shared_ptr<arrow::Table> Table::Search(const Queries& queries,
                                            const SearchOptions& options) const try {
  const auto copy = CopyWithNow(options);
  const SearchOptions& timed = copy ? *copy : options;
  const auto search = [&](SearchRunner& runner) {
    return lakesift::Search(runner, queries, timed);
  };
  const std::int64_t count = CountQueries(queries, timed);
  std::shared_ptr<arrow::Table> found;
  if (timed.control.executor != nullptr) {
    found = state_->WithRunner(timed, search);
  } else {
    // A larger batch takes too long to run twice for the sake of one round trip.
    constexpr std::int64_t kMostRepeatedQueries = 16;
    Context context(timed.control);
    ReadIntent intent{.prefetch = PrefetchForSearch(queries, timed, context)};
    if (timed.where.predicate)
      intent.predicate = [&](const Schema& schema) { return PredicateOfAllRead(timed, schema); };
    found = state_->ReadPassing(timed.where, std::move(intent), count <= kMostRepeatedQueries,
                                context, [&](const State::View& view) {
                                  LocalRunner runner(*view.snapshot, view.prepared.get(), context);
                                  return search(runner);
                                });
  }
  process_counters.queries += count;
  return found;
} catch (...) {
  Rethrow(state_->HeldFor(options.where));
}

Report Table::Explain(const Queries& queries, const SearchOptions& options, bool analyze) const
    try {
  const auto copy = CopyWithNow(options);
  const SearchOptions& timed = copy ? *copy : options;
  return state_->WithRunner(
      timed, [&](SearchRunner& runner) { return ExplainSearch(runner, queries, timed, analyze); });
} catch (...) {
  Rethrow(state_->HeldFor(options.where));
}

std::shared_ptr<const Filter> Table::Prepare(const Where& where, const Control& control) const try {
  Context context(control);
  auto filter = std::make_shared<Filter::State>();
  if (control.executor == nullptr) {
    RowSet rows = state_->ReadWhole(where, context, [&](const State::View& view) {
      filter->snapshot = view.snapshot;
      return view.Rows(where, context, &filter->report);
    });
    filter->count = rows.size();
    filter->form = std::make_shared<const PreparedFilter>(std::move(rows), filter->report);
  } else {
    filter->snapshot = state_->SnapshotFor(where, context);
    FilterRecipe recipe = where.filter ? where.filter->state_->Recipe() : FilterRecipe();
    recipe.conditions.push_back(
        {where.predicate, where.params, where.row_ids, nullptr, NowOf(where)});
    Driver driver(*filter->snapshot, control, context);
    filter->count = PrepareOnWorkers(driver, recipe, filter->report);
    filter->form = std::move(recipe);
  }
  return std::make_shared<const Filter>(Filter(std::move(filter)));
} catch (...) {
  Rethrow(state_->HeldFor(where));
}

std::shared_ptr<arrow::RecordBatchReader> Table::Scan(const ScanOptions& options) const try {
  if (options.limit.value_or(0) < 0) {
    throw InvalidArgument("limit must be at least 0, not {}", *options.limit);
  }
  Context context(options.control);
  const auto copy = CopyWithNow(options);
  const Where& where = copy ? copy->where : options.where;
  return state_->ReadPassing(where, {.outlives_call = true}, /*is_repeatable=*/true, context,
                             [&](const State::View& view) {
                               std::vector<Field> fields =
                                   ScanFields(view.snapshot->schema(), options.select);
                               return ScanRows(view.snapshot, view.Rows(where, context),
                                               std::move(fields), options.limit, options.control);
                             });
} catch (...) {
  Rethrow(state_->HeldFor(options.where));
}

std::int64_t Table::Count(const Where& where, const Control& control) const try {
  Context context(control);
  const auto copy = where.predicate ? std::optional(WithNow(where)) : std::nullopt;
  const Where& timed = copy ? *copy : where;
  return state_->ReadPassing(
      timed, {}, /*is_repeatable=*/true, context,
      [&](const State::View& view) { return view.Rows(timed, context).size(); });
} catch (...) {
  Rethrow(state_->HeldFor(where));
}

std::vector<float> Table::VectorOf(const Where& where, const std::optional<std::string>& column,
                                   const Control& control) const try {
  Context context(control);
  return state_->Read(where, context, [&](std::shared_ptr<const TableSnapshot> snapshot) {
    const State::View view = State::ViewOf(std::move(snapshot), where, context);
    return OnlyVector(*view.snapshot, ChooseVectorField(view.snapshot->schema(), column),
                      view.Rows(where, context), context);
  });
} catch (...) {
  Rethrow(state_->HeldFor(where));
}

void Table::Warm(const std::optional<std::string>& column, const Control& control) const try {
  Context context(control);
  state_->ReadWhole({}, context, [&](const State::View& view) {
    const TableSnapshot& snapshot = *view.snapshot;
    lakesift::Warm(snapshot, column ? &snapshot.schema().Resolve(*column) : nullptr, context);
    return true;
  });
} catch (...) {
  Rethrow(state_->pinned.get());
}

Report Table::Info(const Control& control) const try {
  Context context(control);
  return state_->ReadWhole({}, context, [&](const State::View& view) {
    const TableSnapshot& snapshot = *view.snapshot;
    return DescribeTable(snapshot, context,
                         is_pinned() ? std::vector<Advice>() : AdviseOn(snapshot, context));
  });
} catch (...) {
  Rethrow(state_->pinned.get());
}

CheckReport Table::Check(const CheckOptions& options) const try {
  const auto copy = CopyWithNow(options);
  const CheckOptions& timed = copy ? *copy : options;
  Context context(timed.control);
  State::View view;
  try {
    view = state_->ViewFor(timed.where, context);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt) throw;
    return CheckUnloadableTable(state_->store->folder(), error, context);
  }
  CheckReport report = CheckTable(*view.snapshot, timed, view.prepared.get(), context);
  if (report.sound()) return report;
  if (const auto expiry = ExpiryOf(view.snapshot->folder(), view.snapshot->meta())) {
    throw Error(*expiry);
  }
  return report;
} catch (...) {
  Rethrow(state_->HeldFor(options.where));
}

std::shared_ptr<arrow::RecordBatch> ReadBatch(arrow::RecordBatchReader& reader) try {
  return ValueOrThrow(reader.Next(), ErrorKind::kIo, "reading rows");
} catch (...) {
  Rethrow();
}

}  // namespace lakesift
