#include "table/option_checks.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "table/option_table.h"
#include "table/vector_options.h"
#include "types/blob_columns.h"
#include "types/column_list.h"

namespace lakesift {
namespace {

using namespace option_values;  // NOLINT(google-build-using-namespace): tables are made of them.

struct NamedRule {
  std::string_view name;
  ValueRule value;
};

constexpr ValueRule kMetric{ValueRule::Type::kMetric};

// What follows a vector index's kind, as in "ivf-flat.nlist", or "fields.<column>.".
constexpr NamedRule kVectorIndexRules[] = {
    {"alpha", kReal},
    {"build-distance", kText},
    {"build-preset", kText},
    {"build-search-list-size", kPositiveInt},
    {"deployment-profile", kText},
    {"dimension", Between(1, kMaxDimension)},
    {"distance.metric", kMetric},
    {"expected-vector-count", kPositiveLong},
    {"index.dimension", Between(1, kMaxDimension)},
    {"ivf.coarse-assignment", kText},
    {"ivf.pq-encoding", kText},
    {"ivf.train.max-points-per-centroid", kPositiveInt},
    {"l_search", kPositiveInt},
    {"max-bytes-per-vector", kPositiveLong},
    {"max-degree", kPositiveInt},
    {"memory-budget-bytes", kPositiveLong},
    {"metric", kMetric},
    {"nlist", {ValueRule::Type::kIntegerOrAuto, 1, kMaxListCount}},
    {"nprobe", kPositiveInt},
    {"pq.bits", OneOf("4|8")},
    {"pq.code-ratio", kFraction},
    {"pq.m", {ValueRule::Type::kIntegerOrAuto, 1, kMaxDimension}},
    {"pq.train.max-points-per-centroid", kPositiveInt},
    {"pq.use-opq", OneOf("true|false|auto")},
    {"raw-vector-encoding", kText},
    {"refine-factor", kPositiveInt},
    {"refine_factor", kPositiveInt},
    {"rerank-factor", kPositiveInt},
    {"rerank_factor", kPositiveInt},
    {"rq.bits", Between(1, 8)},
    {"seed", kLong},
    {"storage-layout", kText},
    {"target-recall", kFraction},
    {"train.sample-ratio", kFraction},
    {"use-opq", OneOf("true|false|auto")},
};

// What else follows "fields.<column>." in an append table.
constexpr NamedRule kColumnRules[] = {
    {"map.shared-shredding.max-columns", kPositiveInt},
    {"map.storage-layout", OneOf("default|shared-shredding")},
    {"stats-mode", kStatsMode},
};

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// DiskANN's options may name it twice: "diskann.diskann.alpha".
bool TakeIndexKind(std::string_view& name) {
  const bool taken = std::ranges::any_of(kVindexKinds, [&](std::string_view kind) {
    return TakePrefix(name, fmt::format("{}.", kind));
  });
  if (taken) TakePrefix(name, "diskann.");
  return taken;
}

void TakeColumn(const Schema& schema, const std::string& key, std::string_view& name) {
  const std::string_view column = name.substr(0, name.find('.'));
  if (schema.FindByName(column) == nullptr) {
    throw InvalidArgument("option {} names \"{}\", which is not a column", key, column);
  }
  name.remove_prefix(std::min(name.size(), column.size() + 1));
}

// By edit distance. Shorter names are allowed fewer edits, since two often give an unrelated word.
bool IsMisspelling(std::string_view name, std::string_view known) {
  constexpr std::size_t kMinLengthForOneEdit = 5;
  constexpr std::size_t kMinLengthForTwoEdits = 12;
  if (known.size() < kMinLengthForOneEdit || name.size() > known.size() + 2) return false;
  return EditDistance(name, known) <= (known.size() < kMinLengthForTwoEdits ? 1 : 2);
}

// `name` ends `key`.
Error Misspelt(std::string_view key, std::string_view name, std::string_view known) {
  return InvalidArgument(R"(unknown option "{}"; did you mean "{}{}"?)", key,
                         key.substr(0, key.size() - name.size()), known);
}

// False if `name`, which ends `key`, is not even close to one of the rules'.
bool CheckNamed(const Schema& schema, const std::string& key, std::string_view name,
                std::span<const NamedRule> rules) {
  if (const auto rule = std::ranges::find(rules, name, &NamedRule::name); rule != rules.end()) {
    CheckOptionValue(schema, key, rule->value);
    return true;
  }
  for (const NamedRule& rule : rules) {
    if (IsMisspelling(name, rule.name)) throw Misspelt(key, name, rule.name);
  }
  return false;
}

void CheckFileIndex(const Schema& schema, const std::string& key, std::string_view name) {
  const std::string_view kind = name.substr(0, name.find('.'));
  if (!IsOneOf(kind, "bloom-filter|bitmap|bsi|range-bitmap")) {
    throw InvalidArgument("option {} names no kind of file index that Paimon has", key);
  }
  // "m[k]" is a key of a map.
  if (name.substr(kind.size()) == ".columns" && schema.options.at(key).find('[') == key.npos) {
    CheckOptionValue(schema, key, kColumns);
  }
}

void CheckUnlistedOption(const Schema& schema, const std::string& key) {
  for (const OptionRule& rule : OptionRules()) {
    if (IsMisspelling(key, rule.key)) throw Misspelt(key, key, rule.key);
  }
  std::string_view name = key;
  if (TakePrefix(name, "file-index.")) return CheckFileIndex(schema, key, name);
  const bool of_column = TakePrefix(name, "fields.");
  if (of_column) TakeColumn(schema, key, name);
  if (TakeIndexKind(name)) {
    if (CheckNamed(schema, key, name, kVectorIndexRules) || name.starts_with("search.")) return;
    throw InvalidArgument("unknown option \"{}\": no vector index has a \"{}\"", key, name);
  }
  if (of_column && (CheckNamed(schema, key, name, kColumnRules) ||
                    CheckNamed(schema, key, name, kVectorIndexRules))) {
    return;
  }
  // Searches take these two under more prefixes, and under none.
  const std::string_view last = name.substr(name.rfind('.') + 1);
  if (last == "metric") CheckOptionValue(schema, key, kMetric);
  if (IsOneOf(last, "refine_factor|refine-factor|rerank_factor|rerank-factor")) {
    CheckOptionValue(schema, key, kPositiveInt);
  }
}

// The changelog's bounds are the snapshots' unless they are set.
void CheckRetention(const Schema& schema) {
  std::int64_t min = 10;
  std::int64_t max = INT32_MAX;
  for (const std::string kind : {"snapshot", "changelog"}) {
    min = schema.IntOption(kind + ".num-retained.min", min);
    max = schema.IntOption(kind + ".num-retained.max", max);
    if (min <= max) continue;
    throw InvalidArgument(
        "option {0}.num-retained.max, {1}, must be at least {0}.num-retained.min, which is {2}",
        kind, max, min);
  }
}

// What Java asks of an option together with others, or with the columns.
void CheckCombination(const Schema& schema, const std::string& key) {
  const std::string_view value = schema.Option(key).value_or("");
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) throw InvalidArgument("option {} needs {}", key, what);
  };
  if (key.starts_with("snapshot.num-retained.") || key.starts_with("changelog.num-retained.")) {
    CheckRetention(schema);
  }
  if (value.empty()) return;
  if (key == "manifest-sort.partition-field") {
    require(std::ranges::count(schema.partition_keys, value) > 0, "a partition column");
  } else if (key == "record-level.time-field") {
    const Field* field = schema.FindByName(value);
    const TypeKind kind = field == nullptr ? TypeKind::kOther : field->type.kind;
    require(kind == TypeKind::kInt || kind == TypeKind::kBigInt || IsTimestamp(kind),
            "an INT, BIGINT or TIMESTAMP column");
  } else if (std::ranges::count(kBlobColumnOptions, key) > 0) {
    for (const std::string& name : SplitColumnList(value)) {
      const Field* field = schema.FindByName(name);
      require(field != nullptr && field->type.kind == TypeKind::kBlob,
              fmt::format("\"{}\" to be a BLOB column", name));
    }
  } else if (key == "vector-field") {
    const Field* field = schema.FindByName(Trim(value.substr(0, value.find(','))));
    require(field != nullptr && field->type.kind == TypeKind::kVector,
            "a VECTOR column, which a table gets when it is made with vector.file.format");
  }
  for (const Field& field : schema.fields) {
    if (key != FieldPrefix(field) + "map.storage-layout") continue;
    require(field.type.kind == TypeKind::kMap, "a MAP column");
    const DataType& map_key = field.type.children[0].type;
    require(IsOneOf(value, "default") || (map_key.kind == TypeKind::kString && !map_key.nullable),
            "a MAP whose keys are STRING NOT NULL");
  }
}

}  // namespace

std::optional<std::string> RefusedOptions(const Schema& schema, TableUse use) {
  const Handling::Kind refusal =
      use == TableUse::kTagging ? Handling::Kind::kRefusedForTags : Handling::Kind::kRefused;
  std::vector<std::string> refused;
  for (const auto& [key, value] : schema.options) {
    const OptionRule* rule = FindOptionRule(key);
    if (rule == nullptr) continue;
    const bool as_reading =
        use == TableUse::kReading || rule->writing.kind == Handling::Kind::kAsForReading;
    const Handling& handling = as_reading ? rule->reading : rule->writing;
    if (handling.kind == refusal && !IsOneOf(Trim(value), handling.unless)) {
      refused.push_back(fmt::format("{} = {:.200}: {}", key, value, handling.reason));
    }
  }
  if (refused.empty()) return std::nullopt;
  return fmt::to_string(fmt::join(refused, "; and "));
}

void CheckChangedOptions(const Schema& schema, std::span<const std::string> changed) {
  for (const std::string& key : changed) {
    if (!schema.options.contains(key)) continue;
    if (Trim(key).empty()) throw InvalidArgument("an option's name is empty");
    if (const OptionRule* rule = FindOptionRule(key)) {
      CheckOptionValue(schema, key, rule->value);
    } else {
      CheckUnlistedOption(schema, key);
    }
  }
  for (const std::string& key : changed) CheckCombination(schema, key);
}

}  // namespace lakesift
