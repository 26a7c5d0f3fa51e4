// Chooses between scoring every allowed row and probing Paimon's lists. See docs/recall.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ivf/cell_set.h"

namespace lakesift {

struct Strategy {
  enum class Kind : std::uint8_t {
    kEveryList,    // Scores every allowed row where it lies.
    kGathered,     // Scores every allowed row from a copy: see GatheredRows.
    kFixedProbes,  // `nprobe` lists of each shard.
    kDoubling,     // Doubles the cells until the last ones add almost nothing.
  };

  bool is_exhaustive() const { return kind == Kind::kEveryList || kind == Kind::kGathered; }

  Kind kind = Kind::kEveryList;
  std::string_view reason;
  double recall = 1;  // What probing must reach. Refine may miss the rest of what is tolerated.
};

// If k is one in this many allowed rows, the neighbours are spread over most lists.
inline constexpr std::size_t kAllowedRowsPerResult = 16;

// Why a caller wants every allowed row scored.
enum class EveryRowReason : std::uint8_t { kFewRows, kLargeK };

Strategy ChooseStrategy(const IndexParams& params, const CellSet& cells,
                        std::optional<EveryRowReason> every_row = {});

// Whether there is room for a copy of so many allowed rows, of shards that have `all_rows`.
bool CanGather(std::int64_t rows, std::int64_t all_rows, std::size_t dimension);

// How many of the best rows kDoubling watches: at least k, and enough that the fraction which may
// be missed comes to a few whole rows.
std::size_t DoublingDepth(std::size_t k, double recall);

StrategyReport Describe(const Strategy& strategy, const IndexParams& params);

}  // namespace lakesift
