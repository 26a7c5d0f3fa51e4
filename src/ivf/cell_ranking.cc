#include "ivf/cell_ranking.h"

#include <algorithm>
#include <array>

#include "base/scratch.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

// A thread measures a tile of queries against a slice of centroids. The slice stays in the core's
// L2 cache for all of them, and a single query's slices still spread over the threads.
constexpr std::size_t kTileQueries = 16;
constexpr std::size_t kSliceBytes = 256 << 10;
constexpr std::size_t kKernelRows = 4;  // The distance kernel takes this many rows at once.

}  // namespace

CellRanking::CellRanking(const CellSet& cells, std::span<const IndexQuery> queries)
    : cell_count_(cells.cell_count), keys_(queries.size() * cell_count_) {
  const std::size_t dimension = cells.groups.front().centroids.dimension;
  const std::size_t slice_cells =
      std::max<std::size_t>(1, kSliceBytes / (dimension * sizeof(float)) / kKernelRows) *
      kKernelRows;
  const std::size_t slices = (cell_count_ + slice_cells - 1) / slice_cells;
  const std::size_t tiles = (queries.size() + kTileQueries - 1) / kTileQueries;
  ParallelFor(slices * tiles, [&](std::size_t part) {
    const std::size_t first_query = part / slices * kTileQueries;
    const std::size_t count = std::min(kTileQueries, queries.size() - first_query);
    std::array<const float*, kTileQueries> vectors{};
    for (std::size_t q = 0; q < count; ++q) vectors[q] = queries[first_query + q].vector;
    thread_local Scratch<float> scratch;
    float* const distances = scratch.Get(count * slice_cells);
    const std::size_t end = std::min(cell_count_, (part % slices + 1) * slice_cells);
    for (std::size_t cell = part % slices * slice_cells; cell < end;) {
      const CentroidGroup& group = cells.GroupOf(static_cast<std::uint32_t>(cell));
      const std::size_t run = std::min(end, group.first_cell + group.centroids.count) - cell;
      Distances(Metric::kL2, {vectors.data(), count},
                {group.centroids.row(cell - group.first_cell), dimension, run}, distances);
      for (std::size_t q = 0; q < count; ++q)
        std::copy_n(distances + q * run, run, &keys(first_query + q)[cell]);
      cell += run;
    }
  });
}

void CellRanking::Take(std::size_t query, std::size_t count, std::vector<std::uint32_t>& taken,
                       const CentroidGroup* group) {
  const std::span<float> among = group != nullptr ? keys(query, *group) : keys(query);
  thread_local Scratch<std::uint32_t> scratch;
  std::uint32_t* const found = scratch.Get(among.size() + kSelectionPadding);
  const std::span chosen(found, SelectSmallest(among, kNoLimit, count, found));
  std::ranges::sort(chosen, {}, [&](std::uint32_t i) { return std::pair(among[i], i); });
  for (const std::uint32_t i : chosen.first(std::min(count, chosen.size()))) {
    taken.push_back(group != nullptr ? group->first_cell + i : i);
    among[i] = kExcluded;
  }
}

}  // namespace lakesift
