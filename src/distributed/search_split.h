// Cuts a search into tasks, from metadata alone: its rows into parts, and a large batch of queries
// into slices. There is a task for each part and slice.
#pragma once

#include <string>
#include <vector>

#include "distributed/driver.h"
#include "distributed/filter_recipe.h"
#include "distributed/shared_lookups.h"

namespace lakesift {

// The fewest queries that are worth a task of their own.
inline constexpr std::size_t kFewestQueriesPerTask = 64;

struct SearchSplit {
  // What every task of one part is sent.
  struct Part {
    std::size_t shard_count = 0;
    std::vector<std::string> columns;  // For each of the call's routes, as PlanRequest has it.
    std::string recipe;                // From EncodeRecipe.
  };

  static SearchSplit Make(const Driver& driver, std::span<const RouteBatch> routes,
                          const FilterRecipe& recipe);

  std::vector<RowRange> ranges;  // Ascending. No shard that a route uses crosses an edge.
  std::vector<Part> parts;       // One for each range.
  std::size_t tasks_per_part = 1;
  std::vector<IndexSharing> sharing;
};

}  // namespace lakesift
