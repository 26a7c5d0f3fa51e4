// Uses all of the C++ interface as a program may. Lines are added here, and never changed.
#include <concepts>
#include <cstdio>
#include <source_location>
#include <type_traits>

#include "lakesift/lakesift.h"

namespace lakesift {
namespace {

using std::int32_t;
using std::int64_t;
using std::nullopt;
using std::optional;
using std::shared_ptr;
using std::size_t;
using std::string;
using std::string_view;
using std::vector;
using Place = std::source_location;
using SnapshotId = optional<int64_t>;

int failures = 0;

void Expect(bool holds, const char* otherwise, Place place = Place::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: %s\n", place.file_name(), place.line(), otherwise);
  ++failures;
}

template <typename Expected, typename Found>
void Returns(Found&& /*value*/) {
  static_assert(std::is_same_v<Expected, Found>);
}

// A struct's fields in order, on which initialiser lists depend, with their types and defaults.
template <typename Struct>
class Fields {
 public:
  static_assert(std::is_aggregate_v<Struct> && std::is_copy_constructible_v<Struct>);

  template <typename Type>
  Fields& Next(Type Struct::* field, Place place = Place::current()) {
    const auto offset = static_cast<size_t>(reinterpret_cast<const char*>(&(defaults_.*field)) -
                                            reinterpret_cast<const char*>(&defaults_));
    Expect(offset == Aligned(alignof(Type)), "the field has moved", place);
    end_ = offset + sizeof(Type);
    return *this;
  }

  template <typename Type, typename Default>
  Fields& Next(Type Struct::* field, const Default& value, Place place = Place::current()) {
    Expect(defaults_.*field == value, "the default has changed", place);
    return Next(field, place);
  }

  void End(Place place = Place::current()) const {
    Expect(sizeof(Struct) == Aligned(alignof(Struct)), "add the new field here", place);
  }

 private:
  size_t Aligned(size_t alignment) const { return (end_ + alignment - 1) / alignment * alignment; }

  Struct defaults_{};
  size_t end_ = 0;
};

void PinOptions() {
  using Instant = std::chrono::sys_time<std::chrono::milliseconds>;
  static_assert(std::is_same_v<OptionMap, std::map<string, string>>);
  Fields<Configuration>()
      .Next<optional<int>>(&Configuration::threads, nullopt)
      .Next<optional<int64_t>>(&Configuration::cache_bytes, nullopt)
      .Next<optional<string>>(&Configuration::cache_dir, nullopt)
      .Next<optional<int64_t>>(&Configuration::cache_dir_bytes, nullopt)
      .End();
  Fields<Statistics>()
      .Next<int64_t>(&Statistics::queries, 0)
      .Next<int64_t>(&Statistics::cache_hits, 0)
      .Next<int64_t>(&Statistics::cache_misses, 0)
      .Next<int64_t>(&Statistics::cache_bytes, 0)
      .Next<int64_t>(&Statistics::disk_cache_hits, 0)
      .Next<int64_t>(&Statistics::disk_cache_misses, 0)
      .Next<int64_t>(&Statistics::disk_cache_bytes, 0)
      .Next<int64_t>(&Statistics::requests, 0)
      .Next<int64_t>(&Statistics::retries, 0)
      .Next<int64_t>(&Statistics::bytes_downloaded, 0)
      .End();
  Fields<OpenOptions>()
      .Next<optional<int64_t>>(&OpenOptions::snapshot, nullopt)
      .Next<optional<string>>(&OpenOptions::tag, nullopt)
      .Next<optional<Instant>>(&OpenOptions::as_of, nullopt)
      .Next<optional<string>>(&OpenOptions::branch, nullopt)
      .Next<OptionMap>(&OpenOptions::storage, OptionMap())
      .Next<std::chrono::milliseconds>(&OpenOptions::max_staleness, std::chrono::milliseconds(0))
      .Next<OptionMap>(&OpenOptions::catalog, OptionMap())
      .End();
  Fields<Where>()
      .Next<optional<string>>(&Where::predicate, nullopt)
      .Next<vector<Parameter>>(&Where::params)
      .Next<optional<vector<int64_t>>>(&Where::row_ids, nullopt)
      .Next<shared_ptr<const Filter>>(&Where::filter, nullptr)
      .Next<optional<Timestamp>>(&Where::now)
      .End();
  Fields<SearchOptions>()
      .Next<int64_t>(&SearchOptions::k, 10)
      .Next<Where>(&SearchOptions::where)
      .Next<optional<vector<string>>>(&SearchOptions::select, nullopt)
      .Next<optional<string>>(&SearchOptions::column, nullopt)
      .Next<optional<Metric>>(&SearchOptions::metric, nullopt)
      .Next<optional<double>>(&SearchOptions::recall, nullopt)
      .Next<optional<int64_t>>(&SearchOptions::nprobe, nullopt)
      .Next<bool>(&SearchOptions::exact, false)
      .Next<optional<int64_t>>(&SearchOptions::refine, nullopt)
      .Next<optional<double>>(&SearchOptions::min_score, nullopt)
      .Next<bool>(&SearchOptions::indexed_only, false)
      .Next<bool>(&SearchOptions::use_indexes, true)
      .Next<Control>(&SearchOptions::control)
      .Next<optional<vector<vector<Parameter>>>>(&SearchOptions::query_params)
      .Next<optional<string>>(&SearchOptions::group_by, nullopt)
      .Next<int64_t>(&SearchOptions::group_size, 1)
      .Next<bool>(&SearchOptions::unlimited, false)
      .Next<int64_t>(&SearchOptions::offset, 0)
      .Next<optional<string>>(&SearchOptions::similar_to, nullopt)
      .Next<bool>(&SearchOptions::exclude_self, true)
      .Next<optional<TextQueries>>(&SearchOptions::text)
      .Next<optional<string>>(&SearchOptions::text_column, nullopt)
      .Next<Fusion>(&SearchOptions::fusion, Fusion::kRrf)
      .Next<optional<RouteWeights>>(&SearchOptions::weights)
      .Next<vector<Route>>(&SearchOptions::routes)
      .End();
  Fields<Route>()
      .Next<std::variant<Queries, TextQueries>>(&Route::queries)
      .Next<optional<string>>(&Route::column, nullopt)
      .Next<optional<int64_t>>(&Route::limit, nullopt)
      .Next<double>(&Route::weight, 1)
      .Next<optional<int64_t>>(&Route::nprobe, nullopt)
      .Next<optional<int64_t>>(&Route::refine, nullopt)
      .End();
  Fields<RouteWeights>()
      .Next<double>(&RouteWeights::vector, 1)
      .Next<double>(&RouteWeights::text, 1)
      .End();
  Fields<ScanOptions>()
      .Next<Where>(&ScanOptions::where)
      .Next<optional<vector<string>>>(&ScanOptions::select, nullopt)
      .Next<optional<int64_t>>(&ScanOptions::limit, nullopt)
      .Next<Control>(&ScanOptions::control)
      .End();
  Fields<CheckOptions>()
      .Next<Where>(&CheckOptions::where)
      .Next<int64_t>(&CheckOptions::k, 10)
      .Next<optional<double>>(&CheckOptions::recall, nullopt)
      .Next<optional<string>>(&CheckOptions::column, nullopt)
      .Next<int64_t>(&CheckOptions::queries, 100)
      .Next<Control>(&CheckOptions::control)
      .Next<optional<Queries>>(&CheckOptions::vectors)
      .End();
  Fields<CreateOptions>()
      .Next<Metric>(&CreateOptions::metric, Metric::kL2)
      .Next<vector<string>>(&CreateOptions::partition_by, vector<string>())
      .Next<OptionMap>(&CreateOptions::options, OptionMap())
      .Next<OptionMap>(&CreateOptions::storage, OptionMap())
      .Next<Control>(&CreateOptions::control)
      .End();
  Fields<CreateOrAppendOptions>()
      .Next<optional<Metric>>(&CreateOrAppendOptions::metric, nullopt)
      .Next<vector<string>>(&CreateOrAppendOptions::partition_by, vector<string>())
      .Next<OptionMap>(&CreateOrAppendOptions::options, OptionMap())
      .Next<OptionMap>(&CreateOrAppendOptions::storage, OptionMap())
      .Next<Control>(&CreateOrAppendOptions::control)
      .Next<vector<string>>(&CreateOrAppendOptions::key, vector<string>())
      .End();
  Fields<IndexOptions>()
      .Next<optional<string>>(&IndexOptions::kind, nullopt)
      .Next<OptionMap>(&IndexOptions::options, OptionMap())
      .Next<Control>(&IndexOptions::control)
      .End();
  Fields<CompactOptions>()
      .Next<bool>(&CompactOptions::purge, false)
      .Next<Control>(&CompactOptions::control)
      .End();
  Fields<ExpireOptions>()
      .Next<optional<std::chrono::milliseconds>>(&ExpireOptions::older_than, nullopt)
      .Next<int64_t>(&ExpireOptions::keep, 1)
      .Next<bool>(&ExpireOptions::dry_run, false)
      .Next<Control>(&ExpireOptions::control)
      .End();
  Fields<RestoreOptions>()
      .Next<optional<int64_t>>(&RestoreOptions::snapshot, nullopt)
      .Next<optional<string>>(&RestoreOptions::tag, nullopt)
      .Next<Control>(&RestoreOptions::control)
      .End();
  Fields<RowChanges>()
      .Next<int64_t>(&RowChanges::added, 0)
      .Next<int64_t>(&RowChanges::deleted, 0)
      .Next<int64_t>(&RowChanges::updated, 0)
      .End();
  Fields<Control>()
      .Next<std::function<bool()>>(&Control::should_stop, nullptr)
      .Next<std::function<void(const Progress&)>>(&Control::on_progress, nullptr)
      .Next<std::function<void(const Notice&)>>(&Control::on_notice, nullptr)
      .Next<Executor*>(&Control::executor, nullptr)
      .Next<std::function<void(const RowChanges&)>>(&Control::on_commit, nullptr)
      .End();
  Fields<Notice>()
      .Next<Notice::Level>(&Notice::level, Notice::Level::kInfo)
      .Next<string_view>(&Notice::text, "")
      .End();
  Fields<Progress>()
      .Next<string_view>(&Progress::stage, "")
      .Next<int64_t>(&Progress::done, 0)
      .Next<int64_t>(&Progress::total, 0)
      .End();
}

void PinValues() {
  Fields<Queries>()
      .Next<std::span<const float>>(&Queries::values)
      .Next<int64_t>(&Queries::dimension, 0)
      .Next<bool>(&Queries::batch, false)
      .End();
  Fields<TextQueries>()
      .Next<vector<string>>(&TextQueries::values)
      .Next<bool>(&TextQueries::batch, false)
      .End();
  Fields<Vectors>()
      .Next<vector<float>>(&Vectors::values)
      .Next<int64_t>(&Vectors::dimension, 0)
      .End();
  Fields<Files>().Next<vector<string>>(&Files::paths).End();
  Fields<Data>()
      .Next<std::variant<Files, shared_ptr<arrow::RecordBatchReader>>>(&Data::source)
      .Next<string>(&Data::vector_column, "")
      .Next<string>(&Data::decimal, "")
      .Next<string>(&Data::date_order, "")
      .Next<string>(&Data::encoding, "")
      .Next<OptionMap>(&Data::types, OptionMap())
      .Next<bool>(&Data::merge_schema, false)
      .End();
  Fields<Decimal>().Next<string>(&Decimal::text).End();
  Fields<Bytes>().Next<string>(&Bytes::data).End();
  Fields<Date>().Next<int32_t>(&Date::days_since_epoch, 0).End();
  Fields<Time>().Next<int64_t>(&Time::nanos_of_day, 0).End();
  Fields<Timestamp>()
      .Next<int64_t>(&Timestamp::seconds, 0)
      .Next<int32_t>(&Timestamp::nanos, 0)
      .End();
  const vector<Parameter> parameters = {std::monostate(), true,    int64_t{1}, 1.0,    string(),
                                        Decimal(),        Bytes(), Date(),     Time(), Timestamp()};
  for (size_t i = 0; i < parameters.size(); ++i) {
    Expect(parameters[i].index() == i, "a type of parameter has moved");
  }
  Fields<ParameterList>().Next<vector<ListItem>>(&ParameterList::items).End();
  Expect(Parameter(ParameterList()).index() == 10, "the type of a list parameter has moved");
}

static_assert(static_cast<int>(Metric::kL2) == 0);
static_assert(static_cast<int>(Metric::kInnerProduct) == 1);
static_assert(static_cast<int>(Metric::kCosine) == 2);
static_assert(static_cast<int>(Fusion::kRrf) == 0);
static_assert(static_cast<int>(Fusion::kMrr) == 1);
static_assert(static_cast<int>(Fusion::kWeightedScore) == 2);
static_assert(static_cast<int>(ErrorKind::kInvalidArgument) == 0);
static_assert(static_cast<int>(ErrorKind::kNotFound) == 1);
static_assert(static_cast<int>(ErrorKind::kCorrupt) == 2);
static_assert(static_cast<int>(ErrorKind::kUnsupported) == 3);
static_assert(static_cast<int>(ErrorKind::kConflict) == 4);
static_assert(static_cast<int>(ErrorKind::kIo) == 5);
static_assert(static_cast<int>(ErrorKind::kCancelled) == 6);
static_assert(std::is_base_of_v<std::runtime_error, Error>);
static_assert(std::is_base_of_v<Report, CheckReport>);
static_assert(std::copyable<Table> && std::copyable<Report> && std::copyable<CheckReport>);

class ProgramsExecutor final : public Executor {
 public:
  ExecutorSettings Settings() override { return {}; }
  void Run(std::span<const RemoteTask> /*tasks*/, const OnReply& /*on_reply*/,
           const Control& /*control*/) override {}
};

void PinExecutor() {
  static_assert(std::is_same_v<Executor::OnReply, std::function<void(size_t, string_view)>>);
  Fields<ExecutorSettings>()
      .Next<int64_t>(&ExecutorSettings::slots, 1)
      .Next<optional<int64_t>>(&ExecutorSettings::rows_per_task, nullopt)
      .Next<optional<bool>>(&ExecutorSettings::share_indexes, nullopt)
      .End();
  Fields<RemoteTask>()
      .Next<string_view>(&RemoteTask::name)
      .Next<string>(&RemoteTask::request)
      .Next<vector<Handoff>>(&RemoteTask::inputs)
      .Next<size_t>(&RemoteTask::handoff_count)
      .Next<optional<size_t>>(&RemoteTask::place)
      .End();
  Fields<Handoff>().Next<size_t>(&Handoff::task).Next<size_t>(&Handoff::number).End();
  Fields<TaskOutput>()
      .Next<string>(&TaskOutput::reply)
      .Next<vector<string>>(&TaskOutput::handoffs)
      .End();
}

void PinErrors() {
  try {
    ParseMetric("none");
    Expect(false, "no error was thrown");
  } catch (const Error& error) {
    Expect(error.kind() == ErrorKind::kInvalidArgument, "the error is of another kind");
  }
}

}  // namespace

// Compiled and linked, but not run. Each function is called with its fewest and its most arguments.
void PinFunctions(const Table& table, const Filter& filter, const CheckReport& report,
                  arrow::RecordBatchReader& reader, string_view text, const Queries& queries,
                  const Where& where, const Data& data, const Control& control) {
  using Rows = shared_ptr<arrow::Table>;
  using Prepared = shared_ptr<const Filter>;
  const optional<string> name;
  ProgramsExecutor executor;

  Returns<Table>(Table::Open(text));
  Returns<Table>(Table::Open(text, OpenOptions()));
  Returns<Table>(Table::Create(text, data));
  Returns<Table>(Table::Create(text, data, CreateOptions()));
  Returns<SnapshotId>(Table::CreateOrAppend(text, data));
  Returns<SnapshotId>(Table::CreateOrAppend(text, data, CreateOrAppendOptions()));
  Returns<Table>(table.Pin());
  Returns<bool>(table.is_pinned());
  Returns<const string&>(table.path());
  Returns<SnapshotId>(table.snapshot_id());
  Returns<shared_ptr<arrow::Schema>>(table.schema());

  Returns<Rows>(table.Search(queries));
  Returns<Rows>(table.Search(queries, SearchOptions()));
  Returns<Rows>(table.Search(queries, {.k = 1}));
  Returns<Report>(table.Explain(queries));
  Returns<Report>(table.Explain(queries, SearchOptions(), true));
  Returns<Prepared>(table.Prepare(where));
  Returns<Prepared>(table.Prepare(where, control));
  Returns<shared_ptr<arrow::RecordBatchReader>>(table.Scan());
  Returns<shared_ptr<arrow::RecordBatchReader>>(table.Scan(ScanOptions()));
  Returns<int64_t>(table.Count());
  Returns<int64_t>(table.Count(where, control));
  Returns<vector<float>>(table.VectorOf(where));
  Returns<vector<float>>(table.VectorOf(where, name, control));
  table.Warm();
  table.Warm(name, control);
  Returns<Report>(table.Info());
  Returns<Report>(table.Info(control));
  Returns<CheckReport>(table.Check());
  Returns<CheckReport>(table.Check(CheckOptions()));
  Returns<Rows>(table.History());
  Returns<Rows>(table.History(control));

  Returns<SnapshotId>(table.Append(data));
  Returns<SnapshotId>(table.Append(data, control));
  Returns<SnapshotId>(table.Delete(where));
  Returns<SnapshotId>(table.Delete(where, control));
  Returns<SnapshotId>(table.CreateTag(text));
  Returns<SnapshotId>(table.SetOptions(OptionMap()));
  Returns<SnapshotId>(table.ChangeOptions(OptionMap(), std::vector<std::string>()));
  Returns<SnapshotId>(table.ChangeOptions(OptionMap(), std::vector<std::string>(), control));
  Returns<SnapshotId>(table.CreateIndex(text));
  Returns<SnapshotId>(table.CreateIndex(text, IndexOptions()));
  Returns<SnapshotId>(table.DropIndex(text));
  Returns<SnapshotId>(table.DropIndex(text, name));

  const vector<string> key;
  const std::map<string, optional<string>> values;
  const shared_ptr<arrow::DataType> type;
  Returns<SnapshotId>(table.Upsert(data, key));
  Returns<SnapshotId>(table.Upsert(data, key, control));
  Returns<SnapshotId>(table.Update(data, where));
  Returns<SnapshotId>(table.Update(data, where, control));
  Returns<SnapshotId>(table.UpdateFromText(values, where));
  Returns<SnapshotId>(table.UpdateFromText(values, where, control));
  Returns<SnapshotId>(table.UpdateByKey(data, key));
  Returns<SnapshotId>(table.UpdateByKey(data, key, control));
  Returns<SnapshotId>(table.AddColumn(text, text));
  Returns<SnapshotId>(table.AddColumn(text, text, control));
  Returns<SnapshotId>(table.AddColumn(text, type));
  Returns<SnapshotId>(table.AddColumn(text, type, control));
  Returns<SnapshotId>(table.DropColumn(text));
  Returns<SnapshotId>(table.DropColumn(text, control));
  Returns<SnapshotId>(table.RenameColumn(text, text));
  Returns<SnapshotId>(table.RenameColumn(text, text, control));
  Returns<SnapshotId>(table.WidenColumn(text, text));
  Returns<SnapshotId>(table.WidenColumn(text, text, control));
  Returns<SnapshotId>(table.WidenColumn(text, type));
  Returns<SnapshotId>(table.WidenColumn(text, type, control));
  Returns<SnapshotId>(table.Compact());
  Returns<SnapshotId>(table.Compact(CompactOptions()));
  Returns<Report>(table.Expire());
  Returns<Report>(table.Expire(ExpireOptions()));
  Returns<SnapshotId>(table.Restore(RestoreOptions()));
  Returns<SnapshotId>(table.TagSnapshot(text, 1));
  Returns<SnapshotId>(table.DropTag(text));
  Returns<SnapshotId>(table.RefreshIndexes());
  Returns<SnapshotId>(table.RefreshIndexes(control));

  Returns<Rows>(table.SearchOn(executor, queries));
  Returns<Rows>(table.SearchOn(executor, queries, SearchOptions()));
  Returns<Report>(table.ExplainOn(executor, queries));
  Returns<Report>(table.ExplainOn(executor, queries, SearchOptions(), true));
  Returns<Prepared>(table.PrepareOn(executor, where));
  Returns<Prepared>(table.PrepareOn(executor, where, control));
  Returns<SnapshotId>(table.CreateIndexOn(executor, text));
  Returns<SnapshotId>(table.CreateIndexOn(executor, text, IndexOptions()));
  Returns<TaskOutput>(Table::ServeTask(text, std::span<const string_view>()));
  Returns<TaskOutput>(Table::ServeTask(text, std::span<const string_view>(), control));
  Returns<string>(table.Serialize());
  Returns<Table>(Table::Deserialize(text));

  Returns<int64_t>(filter.Count());
  Returns<SnapshotId>(filter.snapshot_id());
  Returns<string>(filter.Serialize());
  Returns<Prepared>(Filter::Deserialize(text));
  Returns<const string&>(report.ToString());
  Returns<const string&>(report.ToJson());
  Returns<bool>(report.sound());
  Returns<ErrorKind>(Error(ErrorKind::kIo, string()).kind());

  Returns<Queries>(Queries::One(vector<float>()));
  Returns<Queries>(Queries::Batch(vector<float>(), 1));
  Returns<shared_ptr<arrow::RecordBatch>>(ReadBatch(reader));
  Returns<Vectors>(VectorsFromFile(string()));
  Returns<Vectors>(VectorsFromFile(string(), text, control));
  Returns<Vectors>(VectorsFromFile(string(), text, control, text));
  Returns<FileQueries>(QueriesFromFile(QueryFile(), control));
  Returns<vector<float>>(VectorFromText(text));
  Returns<string_view>(MetricName(Metric::kL2));
  Returns<Metric>(ParseMetric(text));
  Returns<TextQueries>(TextQueries::One(string()));
  Returns<TextQueries>(TextQueries::Batch(vector<string>()));
  Returns<vector<string>>(TextsFromFile(string()));
  Returns<vector<string>>(TextsFromFile(string(), text, control));
  Returns<string_view>(FusionName(Fusion::kRrf));
  Returns<Fusion>(ParseFusion(text));
  Returns<Configuration>(Configure());
  Returns<Configuration>(Configure(Configuration()));
  Returns<Statistics>(Stats());
  Returns<vector<std::pair<const char*, int64_t>>>(Stats().Named());
  SetDecoderCommand(vector<string>());
  SetTextLibrary(string());
  SetLogHandler([](const Notice& /*notice*/) {});
  Returns<string_view>(Version());
  Returns<string>(EscapeControls(text));
}

}  // namespace lakesift

int main() {
  lakesift::PinOptions();
  lakesift::PinValues();
  lakesift::PinExecutor();
  lakesift::PinErrors();
  return lakesift::failures > 0 ? 1 : 0;
}
