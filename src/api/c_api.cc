// The verbs of the C interface. Each converts its arguments and calls its C++ counterpart.
#include "lakesift/c_api.h"

#include <arrow/table.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/c_arguments.h"
#include "api/c_stream.h"
#include "lakesift/library.h"

namespace lakesift::c {
namespace {

const Table& TableOf(const lakesift_table* table) { return Required(table, "table")->table; }

lakesift_vectors* NewVector(std::vector<float> values) {
  const auto dimension = std::ssize(values);
  return new lakesift_vectors{{std::move(values), dimension}};
}

lakesift_report* CheckInto(const lakesift_table* table, const CheckOptions& options,
                           bool* out_sound) {
  Required(out_sound, "out_sound");
  const CheckReport report = TableOf(table).Check(options);
  auto* handle = new lakesift_report{static_cast<const Report&>(report)};
  *out_sound = report.sound();
  return handle;
}

template <typename Write>
lakesift_error* GuardWrite(std::int64_t* out_snapshot, const Write& write) noexcept {
  return Guard([&] {
    const std::int64_t snapshot = write().value_or(0);
    if (out_snapshot != nullptr) *out_snapshot = snapshot;
  });
}

std::atomic<void (*)(const char*)> log_handler{nullptr};

void PassToLogHandler(const Notice& notice) {
  if (const auto handler = log_handler.load()) handler(std::string(notice.text).c_str());
}

}  // namespace

// C linkage makes these the functions that c_api.h declares, whatever the namespace.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* lakesift_version() { return Version().data(); }

lakesift_error* lakesift_configure(const int32_t* threads, const int64_t* cache_bytes) {
  return Guard([&] { Configure({ToOptional(threads), ToOptional(cache_bytes)}); });
}

lakesift_error* lakesift_get_configuration(int32_t* out_threads, int64_t* out_cache_bytes) {
  return Guard([&] {
    const Configuration configuration = Configure();
    if (out_threads != nullptr) *out_threads = *configuration.threads;
    if (out_cache_bytes != nullptr) *out_cache_bytes = *configuration.cache_bytes;
  });
}

lakesift_error* lakesift_configure_cache_dir(const char* directory, const int64_t* bytes) {
  return Guard([&] {
    Configuration configuration{.cache_dir_bytes = ToOptional(bytes)};
    if (directory != nullptr) configuration.cache_dir = directory;
    Configure(configuration);
  });
}

lakesift_error* lakesift_stats(lakesift_report** out) {
  return GuardInto(out, [] {
    std::string text;
    nlohmann::ordered_json json;
    for (const auto& [name, value] : Stats().Named()) {
      text += fmt::format("{}: {}\n", name, value);
      json[name] = value;
    }
    return new lakesift_report{{text, json.dump()}};
  });
}

void lakesift_set_log_handler(void (*handler)(const char* text)) {
  log_handler = handler;
  SetLogHandler(handler != nullptr ? PassToLogHandler : nullptr);
}

lakesift_error* lakesift_set_text_library(const char* path) {
  return Guard([&] { SetTextLibrary(Required(path, "path")); });
}

lakesift_error* lakesift_table_open(const char* path, const lakesift_open_options* options,
                                    lakesift_table** out) {
  return lakesift_table_open_with_staleness(path, options, 0, out);
}

lakesift_error* lakesift_table_open_with_staleness(const char* path,
                                                   const lakesift_open_options* options,
                                                   int64_t max_staleness_millis,
                                                   lakesift_table** out) {
  return lakesift_table_open_in_catalog(path, nullptr, options, max_staleness_millis, out);
}

lakesift_error* lakesift_table_open_in_catalog(const char* name, const lakesift_option_map* catalog,
                                               const lakesift_open_options* options,
                                               int64_t max_staleness_millis, lakesift_table** out) {
  return GuardInto(out, [&] {
    OpenOptions given = ToOpenOptions(OrDefault(options));
    given.catalog = ToOptionMap(OrDefault(catalog));
    given.max_staleness = std::chrono::milliseconds(max_staleness_millis);
    return new lakesift_table{
        Table::Open(Required(name, catalog != nullptr ? "name" : "path"), given)};
  });
}

lakesift_error* lakesift_table_create(const char* path, const lakesift_data* data,
                                      const lakesift_create_options* options,
                                      lakesift_table** out) {
  return Guard([&] {
    const Data rows = ToData(data);
    Required(out, "out");
    const CreateOrAppendOptions given = ToCreateOptions(OrDefault(options));
    *out =
        new lakesift_table{Table::Create(Required(path, "path"), rows,
                                         {.metric = given.metric.value_or(CreateOptions().metric),
                                          .partition_by = given.partition_by,
                                          .options = given.options,
                                          .storage = given.storage,
                                          .control = given.control})};
  });
}

lakesift_error* lakesift_table_pin(const lakesift_table* table, lakesift_table** out) {
  return GuardInto(out, [&] { return new lakesift_table{TableOf(table).Pin()}; });
}

void lakesift_table_free(lakesift_table* table) { delete table; }

const char* lakesift_table_path(const lakesift_table* table) { return table->table.path().c_str(); }

bool lakesift_table_is_pinned(const lakesift_table* table) { return table->table.is_pinned(); }

lakesift_error* lakesift_table_snapshot_id(const lakesift_table* table, int64_t* out) {
  return GuardInto(out, [&] { return TableOf(table).snapshot_id().value_or(0); });
}

lakesift_error* lakesift_table_schema(const lakesift_table* table, ArrowSchema* out) {
  return GuardInto(out, [&] { return ExportSchema(*TableOf(table).schema()); });
}

lakesift_error* lakesift_table_search(const lakesift_table* table, const lakesift_queries* queries,
                                      int64_t k, const lakesift_search_options* options,
                                      ArrowArrayStream* out) {
  return lakesift_table_search_with_extras(table, queries, k, options, nullptr, out);
}

lakesift_error* lakesift_table_search_with_extras(const lakesift_table* table,
                                                  const lakesift_queries* queries, int64_t k,
                                                  const lakesift_search_options* options,
                                                  const lakesift_search_extras* extras,
                                                  ArrowArrayStream* out) {
  return lakesift_table_search_with_text(table, queries, k, options, extras, nullptr, out);
}

lakesift_error* lakesift_table_search_with_text(const lakesift_table* table,
                                                const lakesift_queries* queries, int64_t k,
                                                const lakesift_search_options* options,
                                                const lakesift_search_extras* extras,
                                                const lakesift_text_options* text_options,
                                                ArrowArrayStream* out) {
  return GuardInto(out, [&] {
    const SearchOptions given =
        ToSearchOptions(k, OrDefault(options), OrDefault(extras), OrDefault(text_options));
    auto rows = TableOf(table).Search(ToQueries(queries, given), given);
    return ExportStream(std::make_shared<arrow::TableBatchReader>(std::move(rows)));
  });
}

lakesift_error* lakesift_table_explain(const lakesift_table* table, const lakesift_queries* queries,
                                       int64_t k, const lakesift_search_options* options,
                                       bool analyze, lakesift_report** out) {
  return lakesift_table_explain_with_extras(table, queries, k, options, nullptr, analyze, out);
}

lakesift_error* lakesift_table_explain_with_extras(const lakesift_table* table,
                                                   const lakesift_queries* queries, int64_t k,
                                                   const lakesift_search_options* options,
                                                   const lakesift_search_extras* extras,
                                                   bool analyze, lakesift_report** out) {
  return lakesift_table_explain_with_text(table, queries, k, options, extras, nullptr, analyze,
                                          out);
}

lakesift_error* lakesift_table_explain_with_text(const lakesift_table* table,
                                                 const lakesift_queries* queries, int64_t k,
                                                 const lakesift_search_options* options,
                                                 const lakesift_search_extras* extras,
                                                 const lakesift_text_options* text_options,
                                                 bool analyze, lakesift_report** out) {
  return GuardInto(out, [&] {
    const SearchOptions given =
        ToSearchOptions(k, OrDefault(options), OrDefault(extras), OrDefault(text_options));
    return new lakesift_report{TableOf(table).Explain(ToQueries(queries, given), given, analyze)};
  });
}

lakesift_error* lakesift_table_prepare(const lakesift_table* table, const lakesift_where* where,
                                       const lakesift_control* control, lakesift_filter** out) {
  return GuardInto(out, [&] {
    return new lakesift_filter{
        TableOf(table).Prepare(ToWhere(OrDefault(where)), ToControl(OrDefault(control)))};
  });
}

lakesift_error* lakesift_table_scan(const lakesift_table* table,
                                    const lakesift_scan_options* options, ArrowArrayStream* out) {
  return GuardInto(
      out, [&] { return ExportStream(TableOf(table).Scan(ToScanOptions(OrDefault(options)))); });
}

lakesift_error* lakesift_table_count(const lakesift_table* table, const lakesift_where* where,
                                     const lakesift_control* control, int64_t* out) {
  return GuardInto(out, [&] {
    return TableOf(table).Count(ToWhere(OrDefault(where)), ToControl(OrDefault(control)));
  });
}

lakesift_error* lakesift_table_vector_of(const lakesift_table* table, const lakesift_where* where,
                                         const char* column, const lakesift_control* control,
                                         lakesift_vectors** out) {
  return GuardInto(out, [&] {
    return NewVector(TableOf(table).VectorOf(ToWhere(OrDefault(where)), ToOptionalText(column),
                                             ToControl(OrDefault(control))));
  });
}

lakesift_error* lakesift_table_warm(const lakesift_table* table, const char* column,
                                    const lakesift_control* control) {
  return Guard([&] { TableOf(table).Warm(ToOptionalText(column), ToControl(OrDefault(control))); });
}

lakesift_error* lakesift_table_info(const lakesift_table* table, const lakesift_control* control,
                                    lakesift_report** out) {
  return GuardInto(
      out, [&] { return new lakesift_report{TableOf(table).Info(ToControl(OrDefault(control)))}; });
}

lakesift_error* lakesift_table_history(const lakesift_table* table, const lakesift_control* control,
                                       ArrowArrayStream* out) {
  return GuardInto(out, [&] {
    auto rows = TableOf(table).History(ToControl(OrDefault(control)));
    return ExportStream(std::make_shared<arrow::TableBatchReader>(std::move(rows)));
  });
}

lakesift_error* lakesift_table_check(const lakesift_table* table,
                                     const lakesift_check_options* options, bool* out_sound,
                                     lakesift_report** out) {
  return GuardInto(out,
                   [&] { return CheckInto(table, ToCheckOptions(OrDefault(options)), out_sound); });
}

lakesift_error* lakesift_table_check_vectors(const lakesift_table* table,
                                             const lakesift_queries* vectors,
                                             const lakesift_check_options* options, bool* out_sound,
                                             lakesift_report** out) {
  return GuardInto(out, [&] {
    CheckOptions converted = ToCheckOptions(OrDefault(options));
    converted.vectors = ToQueries(*Required(vectors, "vectors"));
    return CheckInto(table, converted, out_sound);
  });
}

lakesift_error* lakesift_table_create_or_append(const char* path, const lakesift_data* data,
                                                const lakesift_create_options* options,
                                                int64_t* out_snapshot) {
  return GuardWrite(out_snapshot, [&] {
    const Data rows = ToData(data);
    return Table::CreateOrAppend(Required(path, "path"), rows, ToCreateOptions(OrDefault(options)));
  });
}

lakesift_error* lakesift_table_append(const lakesift_table* table, const lakesift_data* data,
                                      const lakesift_control* control, int64_t* out_snapshot) {
  return GuardWrite(out_snapshot, [&] {
    const Data rows = ToData(data);
    return TableOf(table).Append(rows, ToControl(OrDefault(control)));
  });
}

lakesift_error* lakesift_table_delete(const lakesift_table* table, const lakesift_where* where,
                                      const lakesift_control* control, int64_t* out_snapshot) {
  return GuardWrite(out_snapshot, [&] {
    return TableOf(table).Delete(ToWhere(OrDefault(where)), ToControl(OrDefault(control)));
  });
}

lakesift_error* lakesift_table_create_tag(const lakesift_table* table, const char* name,
                                          int64_t* out_snapshot) {
  return GuardWrite(out_snapshot, [&] { return TableOf(table).CreateTag(Required(name, "name")); });
}

lakesift_error* lakesift_table_set_options(const lakesift_table* table,
                                           const lakesift_option_map* options,
                                           int64_t* out_snapshot) {
  return GuardWrite(out_snapshot, [&] {
    std::vector<std::string> unset;
    const lakesift::OptionMap set = ToOptionMap(OrDefault(options), &unset);
    return TableOf(table).ChangeOptions(set, unset);
  });
}

lakesift_error* lakesift_table_create_index(const lakesift_table* table, const char* column,
                                            const lakesift_index_options* options,
                                            int64_t* out_snapshot) {
  return GuardWrite(out_snapshot, [&] {
    return TableOf(table).CreateIndex(Required(column, "column"),
                                      ToIndexOptions(OrDefault(options)));
  });
}

lakesift_error* lakesift_table_drop_index(const lakesift_table* table, const char* column,
                                          const char* kind, int64_t* out_snapshot) {
  return GuardWrite(out_snapshot, [&] {
    return TableOf(table).DropIndex(Required(column, "column"), ToOptionalText(kind));
  });
}

int64_t lakesift_filter_count(const lakesift_filter* filter) { return filter->filter->Count(); }

int64_t lakesift_filter_snapshot_id(const lakesift_filter* filter) {
  return filter->filter->snapshot_id().value_or(0);
}

void lakesift_filter_free(lakesift_filter* filter) { delete filter; }

const char* lakesift_report_text(const lakesift_report* report) {
  return report->report.ToString().c_str();
}

const char* lakesift_report_json(const lakesift_report* report) {
  return report->report.ToJson().c_str();
}

void lakesift_report_free(lakesift_report* report) { delete report; }

lakesift_error* lakesift_vectors_from_text(const char* text, size_t size, lakesift_vectors** out) {
  return GuardInto(out, [&] { return NewVector(VectorFromText(ToText(text, size))); });
}

lakesift_error* lakesift_vectors_from_file(const char* path, const char* column,
                                           const lakesift_control* control,
                                           lakesift_vectors** out) {
  return GuardInto(out, [&] {
    return new lakesift_vectors{VectorsFromFile(Required(path, "path"),
                                                ToOptionalText(column).value_or(""),
                                                ToControl(OrDefault(control)))};
  });
}

lakesift_queries lakesift_vectors_as_queries(const lakesift_vectors* vectors) {
  const std::vector<float>& values = vectors->vectors.values;
  const auto dimension = static_cast<std::size_t>(vectors->vectors.dimension);
  return {values.data(), dimension == 0 ? 0 : values.size() / dimension, dimension, false};
}

void lakesift_vectors_free(lakesift_vectors* vectors) { delete vectors; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace lakesift::c
