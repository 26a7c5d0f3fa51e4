#include "indexing/ivf_options.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/errors.h"
#include "base/text.h"
#include "table/vector_options.h"
#include "vector/compressed_format.h"
#include "vector/kmeans.h"

namespace lakesift {
namespace {

using Option = OptionMap::value_type;

constexpr int kDefaultRqBits = 4;

std::string KindKey(IvfKind kind, std::string_view name) {
  return fmt::format("{}.{}", IvfKindName(kind), name);
}

std::string FieldKey(const Field& field, std::string_view name) {
  return FieldPrefix(field).append(name);
}

const Option* Find(IvfKind kind, const Field& field, OptionNames names, const OptionMap& options) {
  const Option* option = FindOption(options, FieldPrefix(field), names);
  return option != nullptr ? option : FindOption(options, KindKey(kind, ""), names);
}

// Paimon also takes "inner-product".
std::string Canonical(const Option& option) {
  std::string text = AsciiLower(Trim(option.second));
  std::ranges::replace(text, '-', '_');
  return text;
}

double RatioOption(const Option& option) {
  const std::string_view text = Trim(option.second);
  double ratio = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), ratio);
  if (parsed.ptr != text.data() + text.size() || !(ratio > 0 && ratio <= 1)) {
    throw InvalidArgument("option {} must be above 0 and at most 1, not \"{}\"", option.first,
                          option.second);
  }
  return ratio;
}

}  // namespace

std::string_view IvfKindName(IvfKind kind) {
  constexpr std::array<std::string_view, 3> kNames = {"ivf-flat", "ivf-sq", "ivf-rq"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::optional<IvfKind> ParseIvfKind(std::string_view name) {
  for (const IvfKind kind : {IvfKind::kFlat, IvfKind::kSq, IvfKind::kRq}) {
    if (name == IvfKindName(kind)) return kind;
  }
  return std::nullopt;
}

std::vector<std::string> IvfOptionKeys(IvfKind kind, const Field& field) {
  std::vector<std::string_view> names = {"nlist", "expected-vector-count", "train.sample-ratio",
                                         "ivf.train.max-points-per-centroid"};
  for (const auto& more : {kMetricNames, kDimensionNames}) {
    names.insert(names.end(), more.begin(), more.end());
  }
  if (kind == IvfKind::kRq) names.emplace_back("rq.bits");
  std::vector<std::string> keys;
  for (const std::string_view name : names) {
    keys.push_back(KindKey(kind, name));
    keys.push_back(FieldKey(field, name));
  }
  return keys;
}

IvfOptions IvfOptions::Parse(IvfKind kind, const Field& field, const OptionMap& call,
                             const OptionMap& table) {
  const auto find = [&](std::string_view name) {
    const Option* option = Find(kind, field, {&name, 1}, call);
    return option != nullptr ? option : Find(kind, field, {&name, 1}, table);
  };
  const auto positive = [](const Option* option, std::int64_t max) {
    return option != nullptr ? std::optional(PositiveOption(*option, max)) : std::nullopt;
  };
  IvfOptions parsed{.kind = kind};
  if (const Option* metric = Find(kind, field, kMetricNames, call)) {
    parsed.metric = MetricOption(*metric);
  }
  // A table's dimension for the whole kind may be meant for another column.
  const Option* dimension = Find(kind, field, kDimensionNames, call);
  if (dimension == nullptr) dimension = FindOption(table, FieldPrefix(field), kDimensionNames);
  parsed.dimension = positive(dimension, kMaxDimension);
  if (const Option* nlist = find("nlist"); nlist != nullptr && Trim(nlist->second) != "auto") {
    parsed.list_count = PositiveOption(*nlist, kMaxListCount);
  }
  parsed.expected_vectors = positive(find("expected-vector-count"), INT64_MAX);
  parsed.sample_per_centroid =
      positive(find("ivf.train.max-points-per-centroid"), INT32_MAX).value_or(kSamplePerCentroid);
  if (const Option* ratio = find("train.sample-ratio")) parsed.sample_ratio = RatioOption(*ratio);
  if (kind == IvfKind::kRq) {
    parsed.rq_bits =
        static_cast<int>(positive(find("rq.bits"), kMaxRqBits).value_or(kDefaultRqBits));
  }
  return parsed;
}

OptionMap MissingTableOptions(IvfKind kind, const Field& field, Metric metric,
                              std::optional<std::int64_t> dimension, const Schema& schema) {
  const OptionMap& table = schema.options;
  const bool only_vector_column =
      std::ranges::count_if(schema.fields, [](const Field& f) { return f.type.is_vector(); }) == 1;
  OptionMap missing;
  const auto require = [&](OptionNames names, std::string_view suffix, const std::string& value) {
    const Option* present = Find(kind, field, names, table);
    if (present != nullptr && Canonical(*present) == value) return;
    // Java refuses to rename a column that an option names, so name it only where the option would
    // be ambiguous.
    const auto disagrees = [&](const Option& option) {
      return option.first.ends_with(suffix) && Canonical(option) != value;
    };
    if (only_vector_column && std::ranges::none_of(table, disagrees)) {
      missing[KindKey(kind, names.front())] = value;
      return;
    }
    // Of two spellings for one column, Paimon's readers do not all take the same.
    for (const std::string_view name : names) {
      const std::string key = FieldKey(field, name);
      if (name == names.front() || table.contains(key)) missing[key] = value;
    }
  };
  require(kMetricNames, "metric", std::string(MetricName(metric)));
  if (dimension && field.type.kind == TypeKind::kArray) {
    require(kDimensionNames, "dimension", std::to_string(*dimension));
  }
  return missing;
}

std::int64_t PositiveOption(const OptionMap::value_type& option, std::int64_t max) {
  const std::optional<std::int64_t> value = ParseInt64(Trim(option.second));
  if (!value || *value < 1 || *value > max) {
    throw InvalidArgument("option {} must be an integer from 1 to {}, not \"{}\"", option.first,
                          max, option.second);
  }
  return *value;
}

}  // namespace lakesift
