#pragma once

#include <optional>
#include <string_view>

#include "lakesift/metric.h"
#include "types/schema.h"

namespace lakesift {

// The metric that a table's options give a vector column: the column's own, else that of the index
// kind `kind`, else that of the first kind that has one. Throws kInvalidArgument, naming the
// option, for an unknown metric.
std::optional<Metric> ConfiguredMetric(const Schema& schema, const Field& field,
                                       std::string_view kind = {});

}  // namespace lakesift
