#include "table/vector_options.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "format/json.h"
#include "text/text_options.h"
#include "types/column_list.h"

namespace lakesift {

bool IsVindexKind(std::string_view kind) {
  return std::ranges::find(kVindexKinds, kind) != kVindexKinds.end();
}

bool IsLuminaKind(std::string_view kind) { return kind == "lumina" || kind == "lumina-vector-ann"; }

bool IsVectorIndexKind(std::string_view kind) {
  return kind != "btree" && kind != "bitmap" && kind != "multivalue" && kind != kTextIndexKind;
}

std::string FieldPrefix(const Field& field) { return fmt::format("fields.{}.", field.name); }

const OptionMap::value_type* FindOption(const OptionMap& options, std::string_view prefix,
                                        OptionNames names) {
  for (const std::string_view name : names) {
    const auto found = options.find(fmt::format("{}{}", prefix, name));
    if (found != options.end()) return &*found;
  }
  return nullptr;
}

void SetDefaultOption(Schema& schema, const std::string& prefix, OptionNames names,
                      std::string value) {
  if (FindOption(schema.options, prefix, names) != nullptr) return;
  schema.options.emplace(prefix + std::string(names.front()), std::move(value));
}

Metric MetricOption(const OptionMap::value_type& option) {
  try {
    return ParseMetric(option.second);
  } catch (const Error& error) {
    throw InvalidArgument("option {}: {}", option.first, error.what());
  }
}

std::optional<Metric> KeyedIndexMetric(const Schema& schema, const Field& field) {
  if (std::ranges::count(ColumnsListedBy(schema, "pk-vector.index.columns"), field.name) == 0)
    return std::nullopt;
  const auto option = schema.options.find(FieldPrefix(field) + "pk-vector.distance.metric");
  return option != schema.options.end() ? MetricOption(*option) : Metric::kInnerProduct;
}

std::optional<Metric> ConfiguredMetric(const Schema& schema, const Field& field,
                                       std::string_view kind) {
  std::vector<std::string> prefixes = {FieldPrefix(field)};
  if (!kind.empty()) prefixes.push_back(fmt::format("{}.", kind));
  for (const std::string_view other : kVindexKinds) prefixes.push_back(fmt::format("{}.", other));
  prefixes.insert(prefixes.end(), {"lumina.", ""});
  for (const std::string& prefix : prefixes) {
    if (const auto* option = FindOption(schema.options, prefix, kMetricNames))
      return MetricOption(*option);
  }
  return std::nullopt;
}

Metric LuminaMetric(std::string_view index_meta, std::string_view path) {
  const std::string name = ReadJson(
      index_meta.empty() ? "{}" : index_meta, path,
      [](const Json& meta) { return meta.value("distance.metric", std::string("inner_product")); });
  try {
    return ParseMetric(name);
  } catch (const Error& error) {
    throw Corrupt("{}: {}", path, error.what());
  }
}

}  // namespace lakesift
