#include "api/c_arguments.h"

#include <arrow/c/bridge.h>

#include <span>
#include <utility>
#include <vector>

#include "types/arrow_types.h"

namespace lakesift::c {
namespace {

template <typename T>
std::span<const T> ToSpan(const T* items, std::size_t count, const char* name) {
  if (count == 0) return {};
  if (count > PTRDIFF_MAX / sizeof(T)) throw InvalidArgument("{} cannot number {}", name, count);
  return {Required(items, name), count};
}

template <typename T>
std::optional<T> UnlessZero(T value) {
  return value != 0 ? std::optional(value) : std::nullopt;
}

std::vector<std::string> ToStrings(const lakesift_strings& strings) {
  std::vector<std::string> result;
  for (const char* item : ToSpan(strings.items, strings.count, "the items of a list")) {
    result.emplace_back(Required(item, "a string in a list"));
  }
  return result;
}

std::optional<std::vector<std::string>> ToSelect(const lakesift_strings* select) {
  return select != nullptr ? std::optional(ToStrings(*select)) : std::nullopt;
}

std::optional<Metric> ToMetric(const char* name) {
  return name != nullptr ? std::optional(ParseMetric(name)) : std::nullopt;
}

// `Value` is Parameter or ListItem.
template <typename Value>
Value ToSingleValue(const lakesift_parameter& value) {
  const auto text = [&] { return std::string(ToText(value.data, value.size)); };
  switch (value.type) {
    case LAKESIFT_PARAMETER_NULL:
      return {};
    case LAKESIFT_PARAMETER_BOOL:
      return value.integer != 0;
    case LAKESIFT_PARAMETER_INT:
      return value.integer;
    case LAKESIFT_PARAMETER_DOUBLE:
      return value.real;
    case LAKESIFT_PARAMETER_STRING:
      return text();
    case LAKESIFT_PARAMETER_DECIMAL:
      return Decimal{text()};
    case LAKESIFT_PARAMETER_BYTES:
      return Bytes{text()};
    case LAKESIFT_PARAMETER_DATE:
      if (!std::in_range<std::int32_t>(value.integer)) {
        throw InvalidArgument("a date of {} days since 1970 is out of range", value.integer);
      }
      return Date{static_cast<std::int32_t>(value.integer)};
    case LAKESIFT_PARAMETER_TIME:
      return Time{value.integer};
    case LAKESIFT_PARAMETER_TIMESTAMP:
      return Timestamp{value.integer, value.nanos};
    case LAKESIFT_PARAMETER_LIST:
      throw InvalidArgument("a list parameter cannot hold a list");
    default:
      throw InvalidArgument("{} is not a lakesift_parameter_type", value.type);
  }
}

std::vector<Parameter> ToParameters(std::span<const lakesift_parameter> values) {
  std::vector<Parameter> result;
  result.reserve(values.size());
  for (const lakesift_parameter& value : values) result.push_back(ToParameter(value));
  return result;
}

std::vector<std::vector<Parameter>> ToQueryParams(const lakesift_query_params& params) {
  std::vector<std::vector<Parameter>> rows;
  std::size_t size = 0;
  if (params.count > rows.max_size() || __builtin_mul_overflow(params.count, params.width, &size)) {
    throw InvalidArgument("query_params cannot have {} rows of {} values", params.count,
                          params.width);
  }
  const auto values = ToSpan(params.values, size, "the values of query_params");
  rows.reserve(params.count);
  for (std::size_t row = 0; row < params.count; ++row) {
    try {
      rows.push_back(ToParameters(values.subspan(row * params.width, params.width)));
    } catch (const Error& error) {
      throw InvalidArgument("the parameters of query {}: {}", row, error.what());
    }
  }
  return rows;
}

TextQueries ToTextQueries(const lakesift_text_queries& queries) {
  TextQueries result{.batch = queries.batch || queries.count != 1};
  for (const lakesift_text& text : ToSpan(queries.items, queries.count, "the query texts")) {
    result.values.emplace_back(ToText(text.data, text.size));
  }
  return result;
}

Route ToRoute(const lakesift_route& route) {
  if ((route.vectors != nullptr) == (route.text != nullptr)) {
    throw InvalidArgument("a route must have either vectors or text");
  }
  Route result{.column = ToOptionalText(route.column),
               .limit = UnlessZero(route.limit),
               .nprobe = UnlessZero(route.nprobe),
               .refine = ToOptional(route.refine)};
  if (route.vectors != nullptr) {
    result.queries = ToQueries(*route.vectors);
  } else {
    result.queries = ToTextQueries(*route.text);
  }
  if (route.weight != nullptr) result.weight = *route.weight;
  return result;
}

void SetTextOptions(const lakesift_text_options& text, SearchOptions& options) {
  if (text.text != nullptr) options.text = ToTextQueries(*text.text);
  options.text_column = ToOptionalText(text.text_column);
  if (text.fusion != nullptr) options.fusion = ParseFusion(text.fusion);
  if (text.vector_weight != nullptr || text.text_weight != nullptr) {
    const RouteWeights defaults;
    options.weights =
        RouteWeights{.vector = ToOptional(text.vector_weight).value_or(defaults.vector),
                     .text = ToOptional(text.text_weight).value_or(defaults.text)};
  }
  for (const lakesift_route& route : ToSpan(text.routes, text.route_count, "routes")) {
    options.routes.push_back(ToRoute(route));
  }
}

}  // namespace

Parameter ToParameter(const lakesift_parameter& value) {
  if (value.type != LAKESIFT_PARAMETER_LIST) return ToSingleValue<Parameter>(value);
  const auto* items = reinterpret_cast<const lakesift_parameter*>(value.data);
  ParameterList list;
  for (const lakesift_parameter& item : ToSpan(items, value.size, "the data of a list parameter")) {
    list.items.push_back(ToSingleValue<ListItem>(item));
  }
  return list;
}

std::optional<std::string> ToOptionalText(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

std::string_view ToText(const char* data, std::size_t size) {
  const std::span<const char> text = ToSpan(data, size, "text with a size above 0");
  return {text.begin(), text.end()};
}

OptionMap ToOptionMap(const lakesift_option_map& map, std::vector<std::string>* without_value) {
  OptionMap result;
  for (const lakesift_option& option : ToSpan(map.items, map.count, "the items of a map")) {
    const char* key = Required(option.key, "an option's key");
    if (option.value == nullptr && without_value != nullptr) {
      without_value->emplace_back(key);
    } else {
      result[key] = Required(option.value, "an option's value");
    }
  }
  return result;
}

Control ToControl(const lakesift_control& control) {
  Control result;
  if (control.should_stop != nullptr) {
    result.should_stop = [control] { return control.should_stop(control.context); };
  }
  if (control.on_progress != nullptr) {
    result.on_progress = [control](const Progress& progress) {
      control.on_progress(control.context, std::string(progress.stage).c_str(), progress.done,
                          progress.total);
    };
  }
  return result;
}

Where ToWhere(const lakesift_where& where) {
  Where result{.predicate = ToOptionalText(where.predicate),
               .params = ToParameters(ToSpan(where.params, where.param_count, "params"))};
  const auto row_ids = ToSpan(where.row_ids, where.row_id_count, "row_ids");
  if (where.row_ids != nullptr) result.row_ids.emplace(row_ids.begin(), row_ids.end());
  if (where.filter != nullptr) result.filter = where.filter->filter;
  return result;
}

Queries ToQueries(const lakesift_queries& queries) {
  std::int64_t size = 0;
  if (!std::in_range<std::int64_t>(queries.dimension) ||
      __builtin_mul_overflow(queries.count, queries.dimension, &size) ||
      (size == 0 && queries.count > 0)) {
    throw InvalidArgument("there cannot be {} queries of dimension {}", queries.count,
                          queries.dimension);
  }
  return {ToSpan(queries.values, static_cast<std::size_t>(size), "the values of the queries"),
          static_cast<std::int64_t>(queries.dimension), queries.batch || queries.count != 1};
}

Queries ToQueries(const lakesift_queries* queries, const SearchOptions& options) {
  if (queries == nullptr && (options.similar_to || options.text || !options.routes.empty())) {
    return {};
  }
  return ToQueries(*Required(queries, "queries"));
}

OpenOptions ToOpenOptions(const lakesift_open_options& options) {
  OpenOptions result{.snapshot = UnlessZero(options.snapshot),
                     .tag = ToOptionalText(options.tag),
                     .branch = ToOptionalText(options.branch),
                     .storage = ToOptionMap(options.storage)};
  if (options.as_of_millis != nullptr) {
    result.as_of.emplace(std::chrono::milliseconds(*options.as_of_millis));
  }
  return result;
}

SearchOptions ToSearchOptions(std::int64_t k, const lakesift_search_options& options,
                              const lakesift_search_extras& extras,
                              const lakesift_text_options& text) {
  SearchOptions result{.k = k,
                       .where = ToWhere(options.where),
                       .select = ToSelect(options.select),
                       .column = ToOptionalText(options.column),
                       .metric = ToMetric(options.metric),
                       .recall = UnlessZero(options.recall),
                       .nprobe = UnlessZero(options.nprobe),
                       .exact = options.exact,
                       .refine = ToOptional(options.refine),
                       .min_score = ToOptional(options.min_score),
                       .indexed_only = options.indexed_only,
                       .use_indexes = !options.ignore_indexes,
                       .control = ToControl(options.control),
                       .group_by = ToOptionalText(extras.group_by),
                       .unlimited = extras.unlimited,
                       .offset = extras.offset,
                       .similar_to = ToOptionalText(extras.similar_to),
                       .exclude_self = !extras.include_self};
  if (extras.query_params != nullptr) result.query_params = ToQueryParams(*extras.query_params);
  if (extras.group_size != 0) result.group_size = extras.group_size;
  SetTextOptions(text, result);
  return result;
}

ScanOptions ToScanOptions(const lakesift_scan_options& options) {
  return {.where = ToWhere(options.where),
          .select = ToSelect(options.select),
          .limit = ToOptional(options.limit),
          .control = ToControl(options.control)};
}

CheckOptions ToCheckOptions(const lakesift_check_options& options) {
  const CheckOptions defaults;
  return {.where = ToWhere(options.where),
          .k = UnlessZero(options.k).value_or(defaults.k),
          .recall = UnlessZero(options.recall),
          .column = ToOptionalText(options.column),
          .queries = ToOptional(options.queries).value_or(defaults.queries),
          .control = ToControl(options.control)};
}

CreateOrAppendOptions ToCreateOptions(const lakesift_create_options& options) {
  return {.metric = ToMetric(options.metric),
          .partition_by = ToStrings(options.partition_by),
          .options = ToOptionMap(options.options),
          .storage = ToOptionMap(options.storage),
          .control = ToControl(options.control)};
}

IndexOptions ToIndexOptions(const lakesift_index_options& options) {
  return {.kind = ToOptionalText(options.kind),
          .options = ToOptionMap(options.options),
          .control = ToControl(options.control)};
}

Data ToData(const lakesift_data* data) {
  Data result;
  if (Required(data, "data")->stream != nullptr) {
    result.source = ValueOrThrow(arrow::ImportRecordBatchReader(data->stream),
                                 ErrorKind::kInvalidArgument, "the data's stream");
  } else {
    result.source = Files{ToStrings(data->files)};
  }
  if ((data->stream != nullptr) == (data->files.count > 0)) {
    throw InvalidArgument("data must have either a stream or files");
  }
  result.vector_column = ToOptionalText(data->vector_column).value_or("");
  result.decimal = ToOptionalText(data->decimal).value_or("");
  result.date_order = ToOptionalText(data->date_order).value_or("");
  return result;
}

}  // namespace lakesift::c
