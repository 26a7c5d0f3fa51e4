#include "table/table_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <string_view>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "format/manifest.h"
#include "format/partition.h"
#include "table/option_checks.h"
#include "table/option_table.h"
#include "table/vector_options.h"
#include "types/blob_columns.h"
#include "types/column_limits.h"

namespace lakesift {
namespace {

constexpr const char* kRequiredOptions[] = {"row-tracking.enabled", "data-evolution.enabled"};
constexpr std::string_view kFieldPrefix = "fields.";

bool IsMetricKey(std::string_view key) { return key == "metric" || key.ends_with(".metric"); }

std::vector<std::string> KeysOf(const OptionMap& options) {
  const auto keys = std::views::keys(options);
  return {keys.begin(), keys.end()};
}

void CheckColumnNames(const std::vector<Field>& fields) {
  if (fields.empty()) throw InvalidArgument("a table needs at least one column");
  std::set<std::string_view> names;
  for (const Field& field : fields) {
    if (Trim(field.name).empty()) throw InvalidArgument("a column has no name");
    if (IsSystemName(field.name)) {
      throw InvalidArgument("Paimon reserves the column name \"{}\"", field.name);
    }
    if (!names.insert(field.name).second) {
      throw InvalidArgument("two columns are named \"{}\"", field.name);
    }
  }
}

Metric MetricOf(const CreateOptions& options) {
  std::optional<Metric> metric;
  if (options.metric != CreateOptions().metric) metric = options.metric;
  for (const auto& [key, value] : options.options) {
    if (!IsMetricKey(key) || key.starts_with(kFieldPrefix)) continue;
    if (metric && *metric != MetricOption({key, value})) {
      throw InvalidArgument("option {} = {} disagrees with the metric {}", key, value,
                            MetricName(*metric));
    }
    metric = MetricOption({key, value});
  }
  return metric.value_or(options.metric);
}

// Upstream's builders take the metric and an ARRAY's dimension from options. These are set for each
// kind of index, since Java refuses to rename a column that a "fields." option names.
void DescribeVectors(Schema& schema, const std::map<std::string, std::int64_t>& dimensions,
                     Metric metric) {
  const bool has_vector_files = schema.Option("vector.file.format").has_value();
  std::optional<std::int64_t> first_dimension;
  for (Field& field : schema.fields) {
    const auto known = dimensions.find(field.name);
    const std::int64_t dimension = known != dimensions.end() ? known->second : field.type.length;
    const bool is_vector = field.type.is_vector();
    VectorsToArrays(field.type);
    if (!is_vector) continue;
    for (const std::string_view kind : kVindexKinds) {
      SetDefaultOption(schema, fmt::format("{}.", kind), kMetricNames,
                       std::string(MetricName(metric)));
    }
    if (dimension == 0) continue;
    if (has_vector_files) {
      field.type.kind = TypeKind::kVector;
      field.type.length = dimension;
    } else if (!first_dimension) {
      first_dimension = dimension;
      for (const std::string_view kind : kVindexKinds) {
        SetDefaultOption(schema, fmt::format("{}.", kind), kDimensionNames,
                         std::to_string(dimension));
      }
    } else if (dimension != first_dimension &&
               field.name.find_first_of(".,") == std::string::npos) {
      SetDefaultOption(schema, FieldPrefix(field), kDimensionNames, std::to_string(dimension));
    }
  }
}

void CheckDeletionVectorChanges(const TableSnapshot& latest, const Schema& next) {
  const Schema& schema = latest.schema();
  const bool was_enabled = schema.BoolOption("deletion-vectors.enabled", false);
  const bool enabled = next.BoolOption("deletion-vectors.enabled", false);
  if (enabled != was_enabled && latest.id() &&
      !next.BoolOption("deletion-vectors.modifiable", false)) {
    throw InvalidArgument(
        "deletion-vectors.enabled cannot change until the option deletion-vectors.modifiable is "
        "set to true");
  }
  if (std::ranges::count(latest.index_entries(), kDeletionVectorsType, &IndexEntry::index_type) ==
      0) {
    return;
  }
  if (was_enabled && !enabled) {
    throw InvalidArgument(
        "deletion-vectors.enabled cannot be turned off: other engines would show the deleted rows");
  }
  if (next.BoolOption("deletion-vectors.bitmap64", false) !=
      schema.BoolOption("deletion-vectors.bitmap64", false)) {
    throw InvalidArgument("deletion-vectors.bitmap64 cannot change once rows have been deleted");
  }
}

}  // namespace

void CheckNoPrimaryKey(const Schema& schema) {
  if (!schema.primary_keys.empty()) {
    throw Unsupported("cannot write to a primary-key table (on {}): lakesift only reads those",
                      fmt::join(schema.primary_keys, ", "));
  }
}

std::optional<Error> ReadRefusal(const TableFolder& folder, const Schema& newest) {
  Schema settings{.options = newest.options};
  // As in Java, the branch that was asked for overrides the option.
  if (folder.branch() != "main") settings.options.erase("branch");
  const std::optional<std::string> refused = RefusedOptions(settings, TableUse::kReading);
  if (!refused) return std::nullopt;
  return Unsupported("cannot read the table at {}, which has {}", folder.location().path, *refused);
}

void CheckTaggable(const Schema& schema) {
  CheckNoPrimaryKey(schema);
  if (const auto refused = RefusedOptions(schema, TableUse::kTagging)) {
    throw Unsupported("cannot tag a table that has {}", *refused);
  }
}

void CheckWritable(const Schema& schema) {
  CheckNoPrimaryKey(schema);
  for (const char* key : kRequiredOptions) {
    if (!schema.BoolOption(key, false)) {
      throw Unsupported("cannot write to a table that does not have {} = true", key);
    }
  }
  if (const auto refused = RefusedOptions(schema, TableUse::kWriting)) {
    throw Unsupported("cannot write to a table that has {}", *refused);
  }
}

void VectorsToArrays(DataType& type) {
  if (type.kind == TypeKind::kVector) {
    type.kind = TypeKind::kArray;
    type.length = 0;
  }
  for (Field& child : type.children) VectorsToArrays(child.type);
}

Schema NewTableSchema(std::vector<Field> fields,
                      const std::map<std::string, std::int64_t>& dimensions,
                      const CreateOptions& options) {
  CheckColumnNames(fields);
  if (std::ranges::all_of(fields, HoldsBlobs, &Field::type))
    throw InvalidArgument("a table needs a column that is not a BLOB");
  Schema schema{.fields = std::move(fields), .options = options.options};
  for (const std::string& name : options.partition_by) {
    const Field& field = schema.Resolve(name);
    if (field.id == kRowIdFieldId || !field.type.is_scalar()) {
      throw InvalidArgument("cannot partition by \"{}\", of type {}", name, field.type.ToString());
    }
    if (std::ranges::count(schema.partition_keys, field.name) > 0) {
      throw InvalidArgument("partition_by names \"{}\" twice", field.name);
    }
    schema.partition_keys.push_back(field.name);
  }
  for (const char* key : kRequiredOptions) schema.options.try_emplace(key, "true");
  schema.options.try_emplace("file.format", "parquet");
  // So that a delete can turn deletion vectors on, if the table is made without.
  schema.options.try_emplace("deletion-vectors.modifiable", "true");
  DescribeVectors(schema, dimensions, MetricOf(options));
  std::vector<std::string> given = KeysOf(options.options);
  // lakesift writes to no external path, and programs create tables with any text for one.
  std::erase_if(given, [](const std::string& key) {
    const OptionRule* rule = FindOptionRule(key);
    return rule != nullptr && rule->value.type == ValueRule::Type::kUris;
  });
  CheckChangedOptions(schema, given);
  CheckWritable(schema);
  CheckPortablePartitions(schema);
  return schema;
}

void CheckOptionChanges(const TableSnapshot& latest, const OptionChanges& changes) {
  Schema next = latest.schema();
  std::vector<std::string> keys = KeysOf(changes.set);
  for (const auto& [key, value] : changes.set) next.options[key] = value;
  for (const std::string& key : changes.unset) {
    next.options.erase(key);
    keys.push_back(key);
  }
  for (const std::string& key : keys) {
    if (const OptionRule* rule = FindOptionRule(key); rule != nullptr && rule->immutable) {
      throw InvalidArgument("option {} cannot change once a table exists", key);
    }
  }
  CheckChangedOptions(next, keys);
  if (const auto refused = RefusedOptions({.options = changes.set}, TableUse::kReading)) {
    throw InvalidArgument("lakesift could not read the table with {}", *refused);
  }
  CheckDeletionVectorChanges(latest, next);
}

}  // namespace lakesift
