#include "table/table_rules.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "format/manifest.h"
#include "format/partition.h"
#include "table/vector_options.h"

namespace lakesift {
namespace {

// An option that may only be absent or have its default value.
struct Restriction {
  const char* key;
  std::string_view default_value;
  std::string_view reason;
};

constexpr Restriction kWriteRestrictions[] = {
    {"type", "table", "it is not an ordinary table"},
    {"bucket", "-1", "rows would have to be hashed into buckets"},
    {"branch", "main", "commits would have to go to that branch"},
    {"manifest.format", "avro", "manifests are written only in Avro"},
    {"commit.callbacks", "", "each commit would have to call Java classes"},
    {"metastore.partitioned-table", "false", "partitions would have to be told to a metastore"},
    {"metadata.iceberg.storage", "disabled", "each commit would have to write Iceberg metadata"},
    {"chain-table.enabled", "false", "commits would have to keep its chain of branches"},
    {"query-auth.enabled", "false", "a catalog controls access to it"},
};

// Java refuses a data-evolution table that sets one of these.
constexpr Restriction kJavaRestrictions[] = {
    {"primary-key", "", "primary-key tables are not supported"},
    {"partition", "", "name the partition columns in partition_by"},
    {"bucket-key", "", "the table has no buckets"},
    {"full-compaction.delta-commits", "", "the table has no buckets"},
    {"changelog-producer", "none", "it needs a primary key"},
    {"streaming-read-overwrite", "false", "it needs a primary key"},
    {"clustering.incremental", "false", "Paimon does not allow it with data evolution"},
};

// Paimon's immutable options, and the two that say where existing partitions' files are.
constexpr std::string_view kImmutableOptions[] = {"aggregation.remove-record-on-delete",
                                                  "blob-descriptor-field",
                                                  "blob-field",
                                                  "blob-view-field",
                                                  "bucket",
                                                  "bucket-function.type",
                                                  "bucket-key",
                                                  "data-evolution.enabled",
                                                  "data-file.path-directory",
                                                  "dynamic-bucket.initial-buckets",
                                                  "force-lookup",
                                                  "index-file-in-data-file-dir",
                                                  "merge-engine",
                                                  "partial-update.remove-record-on-delete",
                                                  "partial-update.remove-record-on-sequence-group",
                                                  "partition",
                                                  "partition.default-name",
                                                  "partition.legacy-name",
                                                  "pk-clustering-override",
                                                  "primary-key",
                                                  "primary-key.nullable",
                                                  "row-tracking.enabled",
                                                  "rowkind.field",
                                                  "sequence.snapshot-ordering",
                                                  "type"};

constexpr const char* kRequiredOptions[] = {"row-tracking.enabled", "data-evolution.enabled"};
constexpr const char* kBooleanOptions[] = {
    "deletion-vectors.enabled",  "deletion-vectors.modifiable",
    "deletion-vectors.bitmap64", "index-file-in-data-file-dir",
    "partition.legacy-name",     "data-evolution.write-cols-optimization.enabled"};
constexpr const char* kByteSizeOptions[] = {"target-file-size", "manifest.target-file-size",
                                            "deletion-vector.index-file.target-size",
                                            "btree-index.fallback-scan-max-size"};
constexpr std::string_view kSystemColumns[] = {"_ROW_ID", "_SEQUENCE_NUMBER", "_VALUE_KIND",
                                               "_LEVEL", "rowkind"};
constexpr std::string_view kFieldPrefix = "fields.";

bool Breaks(const Schema& schema, const Restriction& restriction) {
  const std::optional<std::string_view> value = schema.Option(restriction.key);
  return value && !EqualsIgnoreCase(Trim(*value), restriction.default_value);
}

bool IsMetricKey(std::string_view key) { return key == "metric" || key.ends_with(".metric"); }

// Checks the options of `given`, a schema that holds no others.
void CheckOptionValues(const Schema& given) {
  for (const Restriction& restriction : kJavaRestrictions) {
    if (Breaks(given, restriction)) {
      throw InvalidArgument("option {} cannot be set: {}", restriction.key, restriction.reason);
    }
  }
  for (const char* key : kBooleanOptions) given.BoolOption(key, false);
  for (const char* key : kByteSizeOptions) given.ByteSizeOption(key, 0);
  given.IntOption("manifest.merge-min-count", 0);
  for (const auto& [key, value] : given.options) {
    if (Trim(key).empty()) throw InvalidArgument("an option's name is empty");
    if (IsMetricKey(key)) ParseMetric(value);
    if (!key.starts_with(kFieldPrefix)) continue;
    const std::size_t start = kFieldPrefix.size();
    const std::string column = key.substr(start, key.find('.', start) - start);
    if (given.FindByName(column) == nullptr) {
      throw InvalidArgument("option {} names \"{}\", which is not a column", key, column);
    }
  }
}

void CheckColumnNames(const std::vector<Field>& fields) {
  if (fields.empty()) throw InvalidArgument("a table needs at least one column");
  std::set<std::string_view> names;
  for (const Field& field : fields) {
    if (Trim(field.name).empty()) throw InvalidArgument("a column has no name");
    if (field.name.starts_with("_KEY_") || std::ranges::count(kSystemColumns, field.name) > 0) {
      throw InvalidArgument("Paimon reserves the column name \"{}\"", field.name);
    }
    if (!names.insert(field.name).second) {
      throw InvalidArgument("two columns are named \"{}\"", field.name);
    }
  }
}

// pypaimon cannot write a NULL to a VECTOR column and read it back, while every engine handles
// ARRAY.
void VectorsToArrays(DataType& type) {
  if (type.kind == TypeKind::kVector) {
    type.kind = TypeKind::kArray;
    type.length = 0;
  }
  for (Field& child : type.children) VectorsToArrays(child.type);
}

// Sets the option under its usual name, unless it is set under any.
void SetDefault(Schema& schema, const std::string& prefix, OptionNames names, std::string value) {
  if (FindOption(schema.options, prefix, names) != nullptr) return;
  schema.options.emplace(prefix + std::string(names.front()), std::move(value));
}

Metric MetricOf(const CreateOptions& options) {
  std::optional<Metric> metric;
  if (options.metric != CreateOptions().metric) metric = options.metric;
  for (const auto& [key, value] : options.options) {
    if (!IsMetricKey(key) || key.starts_with(kFieldPrefix)) continue;
    if (metric && *metric != ParseMetric(value)) {
      throw InvalidArgument("option {} = {} disagrees with the metric {}", key, value,
                            MetricName(*metric));
    }
    metric = ParseMetric(value);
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
      SetDefault(schema, fmt::format("{}.", kind), kMetricNames, std::string(MetricName(metric)));
    }
    if (dimension == 0) continue;
    if (has_vector_files) {
      field.type.kind = TypeKind::kVector;
      field.type.length = dimension;
    } else if (!first_dimension) {
      first_dimension = dimension;
      for (const std::string_view kind : kVindexKinds) {
        SetDefault(schema, fmt::format("{}.", kind), kDimensionNames, std::to_string(dimension));
      }
    } else if (dimension != first_dimension &&
               field.name.find_first_of(".,") == std::string::npos) {
      SetDefault(schema, FieldPrefix(field), kDimensionNames, std::to_string(dimension));
    }
  }
}

}  // namespace

void CheckWritable(const Schema& schema) {
  for (const char* key : kRequiredOptions) {
    if (!schema.BoolOption(key, false)) {
      throw Unsupported("cannot write to a table that does not have {} = true", key);
    }
  }
  for (const Restriction& restriction : kWriteRestrictions) {
    if (Breaks(schema, restriction)) {
      throw Unsupported("cannot write to a table that has {} = {}: {}", restriction.key,
                        schema.options.at(restriction.key), restriction.reason);
    }
  }
}

Schema NewTableSchema(std::vector<Field> fields,
                      const std::map<std::string, std::int64_t>& dimensions,
                      const CreateOptions& options) {
  CheckColumnNames(fields);
  Schema schema{.fields = std::move(fields), .options = options.options};
  CheckOptionValues(schema);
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
  // pypaimon before 2.1 builds no vector index once deletion vectors are on, so they wait for the
  // first delete.
  schema.options.try_emplace("deletion-vectors.modifiable", "true");
  DescribeVectors(schema, dimensions, MetricOf(options));
  CheckWritable(schema);
  CheckPortablePartitions(schema);
  return schema;
}

void CheckOptionChanges(const TableSnapshot& latest, const OptionMap& changes) {
  const Schema& schema = latest.schema();
  for (const auto& [key, value] : changes) {
    if (std::ranges::count(kImmutableOptions, key) > 0) {
      throw InvalidArgument("option {} cannot change once a table exists", key);
    }
  }
  const Schema given{.fields = schema.fields, .options = changes};
  CheckOptionValues(given);

  const bool was_enabled = schema.BoolOption("deletion-vectors.enabled", false);
  const bool enabled = given.BoolOption("deletion-vectors.enabled", was_enabled);
  if (enabled != was_enabled && latest.id() &&
      !given.BoolOption("deletion-vectors.modifiable",
                        schema.BoolOption("deletion-vectors.modifiable", false))) {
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
  const bool was_64 = schema.BoolOption("deletion-vectors.bitmap64", false);
  if (given.BoolOption("deletion-vectors.bitmap64", was_64) != was_64) {
    throw InvalidArgument("deletion-vectors.bitmap64 cannot change once rows have been deleted");
  }
}

}  // namespace lakesift
