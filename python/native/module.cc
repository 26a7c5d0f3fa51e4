// lakesift._native, which _native.pyi describes.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "arguments.h"
#include "arrow_bridge.h"
#include "call.h"
#include "errors.h"
#include "executor.h"
#include "lakesift/lakesift.h"
#include "log_queue.h"
#include "result_table.h"
#include "writes.h"

namespace lakesift::python {
namespace nb = nanobind;
namespace {

Table Open(const nb::bytes& path, nb::handle snapshot, nb::handle tag, nb::handle as_of_millis,
           nb::handle branch, const nb::dict& storage, std::int64_t max_staleness_millis,
           const nb::dict& catalog) {
  OpenOptions options{.snapshot = Optional(ToInteger, snapshot, "snapshot"),
                      .tag = Optional(ToString, tag, "tag"),
                      .branch = Optional(ToString, branch, "branch"),
                      .storage = ToOptionMap(storage),
                      .max_staleness = std::chrono::milliseconds(max_staleness_millis),
                      .catalog = ToOptionMap(catalog)};
  if (const auto millis = Optional(ToInteger, as_of_millis, "as_of")) {
    options.as_of.emplace(std::chrono::milliseconds(*millis));
  }
  const std::string location = FromBytes(path);
  return Call().Run([&] { return Table::Open(location, options); });
}

Table Create(const nb::bytes& path, const nb::tuple& data, nb::handle metric,
             nb::handle partition_by, const nb::dict& table_options, const nb::dict& storage) {
  Call call;
  const CreateOptions options{.metric = ToMetric(metric, "metric"),
                              .partition_by = ToNames(partition_by, "partition_by"),
                              .options = ToOptionMap(table_options),
                              .storage = ToOptionMap(storage),
                              .control = call.control()};
  const std::string location = FromBytes(path);
  const Data rows = ToData(data, call);
  return call.Run([&] { return Table::Create(location, rows, options); });
}

nb::tuple ConfigureProcess(nb::handle threads, nb::handle cache_bytes, nb::handle cache_dir,
                           nb::handle cache_dir_bytes) {
  Configuration wanted{.cache_bytes = Optional(ToInteger, cache_bytes, "cache_bytes"),
                       .cache_dir_bytes = Optional(ToInteger, cache_dir_bytes, "cache_dir_bytes")};
  if (!cache_dir.is_none()) wanted.cache_dir = FromBytes(nb::cast<nb::bytes>(cache_dir));
  if (const auto count = Optional(ToInteger, threads, "threads")) {
    using Limits = std::numeric_limits<int>;
    wanted.threads =
        static_cast<int>(std::clamp<std::int64_t>(*count, Limits::min(), Limits::max()));
  }
  const Configuration now = Call().Run([&] { return Configure(wanted); });
  return nb::make_tuple(now.threads, now.cache_bytes, ToBytes(now.cache_dir.value_or("")),
                        now.cache_dir_bytes);
}

nb::dict ProcessStats() {
  const Statistics stats = Call().Run(Stats);
  nb::dict named;
  for (const auto& [name, value] : stats.Named()) named[name] = value;
  return named;
}

void SetDecoder(const nb::list& words) {
  std::vector<std::string> command;
  for (const nb::handle word : words) command.push_back(FromBytes(nb::cast<nb::bytes>(word)));
  SetDecoderCommand(std::move(command));
}

void Warm(const Table& table, nb::handle column) {
  Call call;
  const auto name = Optional(ToString, column, "column");
  call.Run([&] { table.Warm(name, call.control()); });
}

nb::object Search(const Table& table, nb::handle query, const nb::tuple& where,
                  const nb::tuple& arguments, nb::handle scheduler) {
  Call call;
  const QueryCopy copy(query);
  SearchOptions options = ToSearchOptions(where, arguments);
  const auto executor = ToExecutor(scheduler, call);
  options.control = call.control(executor.get());
  return ToPyarrow(call.Run([&] { return table.Search(copy.queries(), options); }));
}

nb::tuple Explain(const Table& table, nb::handle query, const nb::tuple& where,
                  const nb::tuple& arguments, nb::handle analyze, nb::handle scheduler) {
  Call call;
  const QueryCopy copy(query);
  SearchOptions options = ToSearchOptions(where, arguments);
  const auto executor = ToExecutor(scheduler, call);
  options.control = call.control(executor.get());
  const bool runs = ToBool(analyze, "analyze");
  return ToTuple(call.Run([&] { return table.Explain(copy.queries(), options, runs); }));
}

FilterHandle Prepare(const Table& table, const nb::tuple& arguments, nb::handle scheduler) {
  Call call;
  const Where where = ToWhere(arguments);
  const auto executor = ToExecutor(scheduler, call);
  return {call.Run([&] { return table.Prepare(where, call.control(executor.get())); })};
}

nb::object Scan(const Table& table, const nb::tuple& where, nb::handle select, nb::handle limit) {
  auto call = std::make_unique<Call>();
  ScanOptions options{.where = ToWhere(where),
                      .select = Optional(ToNames, select, "select"),
                      .limit = Optional(ToInteger, limit, "limit"),
                      .control = call->control()};
  options.control.on_progress = nullptr;  // The loop over the batches is the caller's own.
  auto reader = call->Run([&] { return table.Scan(options); });
  return ToPython(std::move(reader), std::move(call));
}

nb::tuple Check(const Table& table, const nb::tuple& where, nb::handle k, nb::handle recall,
                nb::handle column, nb::handle queries, nb::handle vectors) {
  Call call;
  std::optional<QueryCopy> copy;
  if (!vectors.is_none()) copy.emplace(vectors);
  const CheckOptions options{.where = ToWhere(where),
                             .k = ToInteger(k, "k"),
                             .recall = Optional(ToDouble, recall, "recall"),
                             .column = Optional(ToString, column, "column"),
                             .queries = ToInteger(queries, "queries"),
                             .control = call.control(),
                             .vectors = copy ? std::optional(copy->queries()) : std::nullopt};
  return ToTuple(call.Run([&] { return table.Check(options); }));
}

std::int64_t Count(const Table& table, const nb::tuple& arguments) {
  Call call;
  const Where where = ToWhere(arguments);
  return call.Run([&] { return table.Count(where, call.control()); });
}

nb::object History(const Table& table) {
  Call call;
  return ToPyarrow(call.Run([&] { return table.History(call.control()); }));
}

void BindReads(nb::class_<Table>& tables) {
  tables.def("pin", [](const Table& table) { return Call().Run([&] { return table.Pin(); }); })
      .def("is_pinned", &Table::is_pinned)
      .def("snapshot_id",
           [](const Table& table) { return Call().Run([&] { return table.snapshot_id(); }); })
      .def("path", [](const Table& table) { return ToBytes(table.path()); })
      .def("schema",
           [](const Table& table) { return ToPython(Call().Run([&] { return table.schema(); })); })
      .def("search", Search, kAny, kAny, kAny, kAny)
      .def("explain", Explain, kAny, kAny, kAny, kAny, kAny)
      .def("scan", Scan, kAny, kAny, kAny)
      .def("check", Check, kAny, kAny, kAny, kAny, kAny, kAny)
      .def("count", Count)
      .def("prepare", Prepare, kAny, kAny)
      .def("warm", Warm, kAny)
      .def("history", History)
      .def("info", [](const Table& table) {
        Call call;
        return ToTuple(call.Run([&] { return table.Info(call.control()); }));
      });
}

void Bind(nb::module_& module) {
  // Tables that are still alive at exit, in a daemon thread or a traceback, are no leak.
  nb::set_leak_warnings(false);
  RegisterErrors();
  StartQueueingWarnings();
  WaitForCallsAtExit();
  BindArrow(module);
  LoadPyarrow();

  nb::class_<Decimal>(module, "Decimal").def(nb::init<std::string>());
  nb::class_<Date>(module, "Date").def(nb::init<std::int32_t>());
  nb::class_<Time>(module, "Time").def(nb::init<std::int64_t>());
  nb::class_<Timestamp>(module, "Timestamp").def(nb::init<std::int64_t, std::int32_t>());
  nb::class_<FilterHandle> filters(module, "Filter");
  filters.def("count", [](const FilterHandle& self) { return self.filter->Count(); })
      .def("snapshot_id", [](const FilterHandle& self) { return self.filter->snapshot_id(); });

  nb::class_<Table> tables(module, "Table");
  BindReads(tables);
  BindWrites(tables);
  BindExecution(module, tables, filters);

  module.def("open", Open, kAny, kAny, kAny, kAny, kAny, kAny, kAny, kAny);
  module.def("create", Create, kAny, kAny, kAny, kAny, kAny, kAny);
  module.def("configure", ConfigureProcess, kAny, kAny, kAny, kAny);
  module.def("set_decoder_command", SetDecoder);
  module.def("set_text_library", [](const nb::bytes& path) { SetTextLibrary(FromBytes(path)); });
  module.def("stats", ProcessStats);
  module.def("report_progress", [](bool of_long_calls, bool of_short_calls) {
    SetProgressMode(!of_long_calls   ? ProgressMode::kNone
                    : of_short_calls ? ProgressMode::kAllCalls
                                     : ProgressMode::kLongCalls);
  });
  module.def("escape_controls",
             [](const nb::bytes& text) { return ToBytes(EscapeControls(ViewOf(text))); });
  module.def("version", [] { return ToText(Version()); });
}

}  // namespace
}  // namespace lakesift::python

NB_MODULE(_native, module) { lakesift::python::Bind(module); }
