#pragma once

#include <cstdint>
#include <string_view>

namespace lakesift {

// Metric         _distance (lower is better)   _score (higher is better)
// kL2            squared Euclidean distance    1 / (1 + _distance)
// kInnerProduct  minus the dot product         the dot product
// kCosine        1 - similarity                the similarity, 0 for a zero vector
enum class Metric : std::uint8_t { kL2, kInnerProduct, kCosine };

// "l2", "inner_product" or "cosine".
std::string_view MetricName(Metric metric);

// The reverse, in any letter case. Throws kInvalidArgument, listing the names.
Metric ParseMetric(std::string_view name);

}  // namespace lakesift
