// Chooses how to search the shards of a scope.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "search/calibration.h"
#include "search/gathered_rows.h"
#include "search/scope.h"

namespace lakesift {

struct Strategy {
  enum class Kind : std::uint8_t {
    kEveryList,    // Scores every allowed row.
    kFixedProbes,  // `nprobe` lists of each shard.
    kCalibrated,   // Best cell first, until the bounds rule out the rest.
    kDoubling,  // Doubles the cells until the last ones add almost nothing. Needs no calibration.
  };

  Kind kind = Kind::kEveryList;
  std::string_view reason;
  double recall = 1;  // What probing must reach. Refine has the rest of the plan's allowance.
  std::shared_ptr<const Calibration> calibration;
  float reach = 0;                               // Enough for any filter.
  std::shared_ptr<const GatheredRows> gathered;  // With kEveryList, to scan in the lists' place.
};

// What the next search of `query_count` queries does. With `commit` it counts as made, and the
// index is calibrated once searching without calibration has cost about as much.
Strategy ChooseStrategy(const SearchPlan& plan, const SearchScope& scope, std::size_t query_count,
                        bool commit, Context& context);

// How many neighbours kDoubling follows, so that a few of them are the share that may be missed.
std::size_t DoublingDepth(std::size_t k, double recall);

}  // namespace lakesift
