#include "table/vector_options.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/errors.h"

namespace lakesift {

bool IsVindexKind(std::string_view kind) {
  return std::ranges::find(kVindexKinds, kind) != kVindexKinds.end();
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

Metric MetricOption(const OptionMap::value_type& option) {
  try {
    return ParseMetric(option.second);
  } catch (const Error& error) {
    throw InvalidArgument("option {}: {}", option.first, error.what());
  }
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

}  // namespace lakesift
