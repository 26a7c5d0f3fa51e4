#include "table/vector_options.h"

#include <string>
#include <vector>

#include "base/errors.h"

namespace lakesift {

std::optional<Metric> ConfiguredMetric(const Schema& schema, const Field& field,
                                       std::string_view kind) {
  std::vector<std::string> prefixes = {fmt::format("fields.{}.", field.name)};
  if (!kind.empty()) prefixes.push_back(fmt::format("{}.", kind));
  prefixes.insert(prefixes.end(),
                  {"ivf-flat.", "ivf-sq.", "ivf-pq.", "ivf-rq.", "diskann.", "lumina.", ""});
  for (const std::string& prefix : prefixes) {
    for (const std::string& key : {prefix + "distance.metric", prefix + "metric"}) {
      const auto value = schema.Option(key);
      if (!value) continue;
      try {
        return ParseMetric(*value);
      } catch (const Error& error) {
        throw InvalidArgument("table option {}: {}", key, error.what());
      }
    }
  }
  return std::nullopt;
}

}  // namespace lakesift
