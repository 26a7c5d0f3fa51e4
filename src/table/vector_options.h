// The kinds of vector index, and the table options that searches and builds both read.
#pragma once

#include <array>
#include <cstdint>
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
bool IsLuminaKind(std::string_view kind);
// Whether other engines would search an index of this kind on a vector column for nearest rows.
// They refuse a column that has two such kinds.
bool IsVectorIndexKind(std::string_view kind);

inline constexpr std::int64_t kMaxListCount = 1 << 20;

// The spellings of one setting, the usual one first.
using OptionNames = std::span<const std::string_view>;
inline constexpr std::array<std::string_view, 2> kMetricNames = {"distance.metric", "metric"};
inline constexpr std::array<std::string_view, 2> kDimensionNames = {"dimension", "index.dimension"};

// "fields.<column>.", whose options come before those of "<kind>.".
std::string FieldPrefix(const Field& field);

// The first of `names` that is set after `prefix`, or null.
const OptionMap::value_type* FindOption(const OptionMap& options, std::string_view prefix,
                                        OptionNames names);

// Sets the option under its usual name, unless it is set under any.
void SetDefaultOption(Schema& schema, const std::string& prefix, OptionNames names,
                      std::string value);

// Throws kInvalidArgument, naming the option, for an unknown metric.
Metric MetricOption(const OptionMap::value_type& option);

// The metric of a column for which a primary-key table declares an index. Index files that were
// built before the option changed have another.
std::optional<Metric> KeyedIndexMetric(const Schema& schema, const Field& field);

// The metric that a table's options give a vector column: the column's own, else that of the index
// kind `kind`, else that of the first kind that has one. Throws kInvalidArgument, naming the
// option, for an unknown metric.
std::optional<Metric> ConfiguredMetric(const Schema& schema, const Field& field,
                                       std::string_view kind = {});

// The metric in the _INDEX_META of a Lumina index, which is the only place that has it. Throws
// kCorrupt, naming `path`, if it is malformed.
Metric LuminaMetric(std::string_view index_meta, std::string_view path);

}  // namespace lakesift
