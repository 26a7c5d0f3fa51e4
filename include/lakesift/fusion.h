#pragma once

#include <cstdint>
#include <string_view>

namespace lakesift {

// How a hybrid search scores a row: by a sum over the routes that found it. Ranks start at 1.
enum class Fusion : std::uint8_t {
  kRrf,            // weight / (60 + rank)
  kMrr,            // weight / rank
  kWeightedScore,  // weight * score, with the route's scores scaled to run from 0 to 1
};

// "rrf", "mrr" or "weighted_score".
std::string_view FusionName(Fusion fusion);

// The reverse, in any letter case. Throws kInvalidArgument, listing the names.
Fusion ParseFusion(std::string_view name);

}  // namespace lakesift
