// Chooses between scoring every allowed row and the ways to probe. See docs/recall.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "ivf/calibration.h"
#include "ivf/cell_set.h"

namespace lakesift {

struct Strategy {
  enum class Kind : std::uint8_t {
    kEveryList,    // Scores every allowed row where it lies.
    kGathered,     // Scores every allowed row from a copy: see GatheredRows.
    kFixedProbes,  // `nprobe` lists of each shard.
    kCalibrated,   // Best cell first, until the calibrated bounds rule out the rest.
    kDoubling,     // Doubles the cells until the last ones add almost nothing.
  };

  bool is_exhaustive() const { return kind == Kind::kEveryList || kind == Kind::kGathered; }

  Kind kind = Kind::kEveryList;
  std::string_view reason;
  double recall = 1;  // What probing must reach. Refine may miss the rest of what is tolerated.
  std::shared_ptr<const Calibration> calibration;  // For kCalibrated.
  float reach = 0;                                 // For kCalibrated: enough under any filter.
};

// The strategy where the options or the few allowed rows decide it. Nothing if the search should
// probe for its recall target.
std::optional<Strategy> ChooseFixedStrategy(const IndexParams& params, const CellSet& cells);

// How to probe for the recall target. `calibration` is null if the index has none yet.
Strategy ChooseAdaptiveStrategy(const IndexParams& params, const CellSet& cells,
                                std::shared_ptr<const Calibration> calibration);

// How many of the best rows kDoubling watches: at least k, and enough that the fraction which may
// be missed comes to a few whole rows.
std::size_t DoublingDepth(std::size_t k, double recall);

StrategyReport Describe(const Strategy& strategy, const IndexParams& params);

}  // namespace lakesift
