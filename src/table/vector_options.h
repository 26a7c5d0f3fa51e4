#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lakesift/metric.h"
#include "lakesift/options.h"
#include "types/schema.h"

namespace lakesift {

// The kinds of index whose files paimon-vindex writes.
inline constexpr std::array<std::string_view, 5> kVindexKinds = {"ivf-flat", "ivf-sq", "ivf-pq",
                                                                 "ivf-rq", "diskann"};
bool IsVindexKind(std::string_view kind);

// The spellings of one setting, the usual one first.
using OptionNames = std::span<const std::string_view>;
inline constexpr std::array<std::string_view, 2> kMetricNames = {"distance.metric", "metric"};
inline constexpr std::array<std::string_view, 2> kDimensionNames = {"dimension", "index.dimension"};

// "fields.<column>.", whose options come before those of "<kind>.".
std::string FieldPrefix(const Field& field);

// The first of `names` that is set after `prefix`, or null.
const OptionMap::value_type* FindOption(const OptionMap& options, std::string_view prefix,
                                        OptionNames names);

// Throws kInvalidArgument, naming the option, for an unknown metric.
Metric MetricOption(const OptionMap::value_type& option);

// The metric that a table's options give a vector column: the column's own, else that of the index
// kind `kind`, else that of the first kind that has one. Throws kInvalidArgument, naming the
// option, for an unknown metric.
std::optional<Metric> ConfiguredMetric(const Schema& schema, const Field& field,
                                       std::string_view kind = {});

}  // namespace lakesift
