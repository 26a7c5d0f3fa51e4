#include "modify/column_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "table/option_table.h"
#include "table/vector_options.h"

namespace lakesift {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kFileIndexPrefix = "file-index.";
// Paimon splits options at these.
constexpr std::string_view kSeparators = ".,[";

// As "file-index.bitmap.columns" does.
bool ListsFileIndexColumns(std::string_view key) {
  return key.starts_with(kFileIndexPrefix) && key.ends_with(".columns") &&
         std::ranges::count(key, '.') == 2;
}

bool ListsColumns(std::string_view key) {
  const OptionRule* rule = FindOptionRule(key);
  return (rule != nullptr && rule->value.type == ValueRule::Type::kColumns) ||
         ListsFileIndexColumns(key) ||
         IsAnyOf(key, {"blob-descriptor-field", "blob-field", "blob-view-field",
                       "blob.stored-descriptor-fields", "video-frame-field",
                       "changelog-producer.row-deduplicate-ignore-fields"});
}

// The part of a key that lists columns, as in "fields.<columns>.dimension", or an empty one.
std::string_view ColumnsInKey(std::string_view key) {
  std::size_t before = kNone;
  if (key.starts_with("fields.") || key.starts_with("field.")) before = key.find('.');
  if (key.starts_with(kFileIndexPrefix)) before = key.find('.', kFileIndexPrefix.size());
  const std::size_t after = before == kNone ? kNone : key.find('.', before + 1);
  return after == kNone ? std::string_view() : key.substr(before + 1, after - before - 1);
}

// A list of columns, or of keys of maps as in "m[k]", with one column renamed or left out. Nothing
// if the list does not have it.
std::optional<std::string> RenameInList(std::string_view list, std::string_view name,
                                        const std::optional<std::string>& new_name) {
  std::vector<std::string> entries;
  bool found = false;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view entry = Trim({part.begin(), part.end()});
    if (entry != name && entry.substr(0, entry.find('[')) != name) {
      entries.emplace_back(entry);
      continue;
    }
    found = true;
    if (new_name) entries.push_back(*new_name + std::string(entry.substr(name.size())));
  }
  return found ? std::optional(fmt::to_string(fmt::join(entries, ","))) : std::nullopt;
}

bool IsVectorColumn(const Field& field) { return field.type.is_vector(); }

bool MayHaveValues(const TableSnapshot& snapshot, const Field& field) {
  return std::ranges::any_of(snapshot.SourcesOf(field), [](const ColumnSource& source) {
    return source.file != nullptr && source.stats.null_count != source.stats.row_count;
  });
}

void SetOwnDimension(Schema& schema, const Field& field, std::int64_t dimension) {
  if (field.type.kind == TypeKind::kVector || field.name.find_first_of(".,") != kNone) return;
  SetDefaultOption(schema, FieldPrefix(field), kDimensionNames, std::to_string(dimension));
}

}  // namespace

void RenameInOptions(Schema& schema, const std::string& name,
                     const std::optional<std::string>& new_name) {
  OptionMap renamed;
  for (auto option = schema.options.begin(); option != schema.options.end();) {
    const auto& [key, value] = *option;
    const std::string_view columns = ColumnsInKey(key);
    const auto in_key = RenameInList(columns, name, new_name);
    const auto in_value = ListsColumns(key) ? RenameInList(value, name, new_name) : std::nullopt;
    if (!in_key && !in_value) {
      ++option;
      continue;
    }
    if (new_name && new_name->find_first_of(kSeparators) != kNone) {
      throw InvalidArgument(R"(option {} names column "{}", and could not name "{}")", key, name,
                            *new_name);
    }
    if (in_key && !in_key->empty()) {
      renamed[std::string(key).replace(columns.data() - key.data(), columns.size(), *in_key)] =
          value;
    } else if (in_value && !in_value->empty()) {
      renamed[key] = *in_value;
    }
    option = schema.options.erase(option);
  }
  renamed.merge(schema.options);
  schema.options = std::move(renamed);
}

std::optional<std::string> FileIndexOption(const Schema& schema, const std::string& column) {
  for (const auto& [key, value] : schema.options) {
    if (ListsFileIndexColumns(key) && RenameInList(value, column, std::nullopt)) return key;
  }
  return std::nullopt;
}

void DescribeAddedVectors(Schema& schema, Field& added, std::int64_t dimension,
                          const TableSnapshot& latest, const VectorLengths& lengths) {
  if (dimension > 0 && schema.Option("vector.file.format")) {
    added.type.kind = TypeKind::kVector;
    added.type.length = dimension;
  }
  const std::optional<Metric> configured = ConfiguredMetric(schema, added);
  const std::string metric(MetricName(configured.value_or(Metric::kL2)));
  if (std::ranges::none_of(schema.fields, IsVectorColumn)) {
    RemoveUnusedDimensions(schema, lengths);
    for (const std::string_view kind : kVindexKinds) {
      const std::string prefix = fmt::format("{}.", kind);
      SetDefaultOption(schema, prefix, kMetricNames, metric);
      if (dimension == 0 || added.type.kind == TypeKind::kVector) continue;
      SetDefaultOption(schema, prefix, kDimensionNames, std::to_string(dimension));
    }
    return;
  }
  // An option for a whole kind of index would also hold for the other vector columns.
  if (!configured && added.name.find_first_of(".,") == kNone) {
    SetDefaultOption(schema, FieldPrefix(added), kMetricNames, metric);
  }
  if (dimension > 0) SetOwnDimension(schema, added, dimension);
  // A column without vectors has the dimension of a whole kind only while it is the only one.
  for (const Field& other : latest.schema().fields) {
    const auto length = lengths.find(other.name);
    if (length == lengths.end() || MayHaveValues(latest, other)) continue;
    SetOwnDimension(schema, other, length->second);
  }
}

void RemoveUnusedDimensions(Schema& schema, const VectorLengths& lengths) {
  for (const std::string_view kind : kVindexKinds) {
    for (const std::string_view name : kDimensionNames) {
      const std::string key = fmt::format("{}.{}", kind, name);
      const auto dimension = ParseInt64(Trim(schema.Option(key).value_or("")));
      const bool used = std::ranges::any_of(lengths, [&](const auto& column) {
        return column.second == dimension && schema.FindByName(column.first) != nullptr;
      });
      if (!used) schema.options.erase(key);
    }
  }
}

}  // namespace lakesift
