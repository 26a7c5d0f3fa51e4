#include "search/probing.h"

#include <algorithm>
#include <array>

#include "base/scratch.h"
#include "io/thread_pool.h"
#include "search/cell_bound.h"

namespace lakesift {
namespace {

// Appends the `want` cells with the least keys up to `limit`, least first, and takes them out.
void TakeNearest(std::span<float> keys, std::uint32_t first_cell, float limit, std::size_t want,
                 std::vector<std::uint32_t>& cells) {
  thread_local Scratch<std::uint32_t> scratch;
  std::uint32_t* const found = scratch.Get(keys.size() + kSelectionPadding);
  const std::span chosen(found, SelectSmallest(keys, limit, want, found));
  std::ranges::sort(chosen, {}, [&](std::uint32_t i) { return std::pair(keys[i], i); });
  for (const std::uint32_t i : chosen.first(std::min(want, chosen.size()))) {
    cells.push_back(first_cell + i);
    keys[i] = kExcluded;
  }
}

class Prober {
 public:
  Prober(const SearchPlan& plan, const SearchScope& scope, const Strategy& strategy,
         std::span<QueryState> queries)
      : plan_(plan),
        scope_(scope),
        strategy_(strategy),
        queries_(queries),
        keys_(queries.size() * scope.cell_count),
        progress_(queries.size()) {}

  void Run(CellScan& scan) {
    MeasureCentroids();
    for (std::uint32_t round = 1;; ++round) {
      constexpr std::size_t kQueriesAtOnce = 16;
      ParallelForEach(queries_.size(), kQueriesAtOnce,
                      [&](std::size_t q) { ChooseCells(q, round); });
      if (std::ranges::all_of(progress_, &Progress::done)) return;
      scan.VisitNext(round);
    }
  }

 private:
  struct Progress {
    std::size_t cells_taken = 0;
    std::int64_t rows_before_round = 0;
    bool done = false;
  };

  std::span<float> Keys(std::size_t q) {
    return {&keys_[q * scope_.cell_count], scope_.cell_count};
  }
  std::span<float> Keys(std::size_t q, const CentroidGroup& group) {
    return Keys(q).subspan(group.first_cell, group.centroids.count);
  }

  void MeasureCentroids() {
    // Upstream ranks by L2 for every metric, and `nprobe` means what it means there.
    const Metric metric =
        strategy_.kind == Strategy::Kind::kFixedProbes ? Metric::kL2 : CentroidMetric(plan_.metric);
    constexpr std::size_t kQueriesAtOnce = 16;
    constexpr std::size_t kSliceBytes = 256 << 10;
    const std::size_t slice_cells =
        std::max<std::size_t>(4, kSliceBytes / (plan_.dimension * sizeof(float)) / 4 * 4);
    const std::size_t slices = (scope_.cell_count + slice_cells - 1) / slice_cells;
    ParallelFor(
        slices * ((queries_.size() + kQueriesAtOnce - 1) / kQueriesAtOnce), [&](std::size_t part) {
          const std::size_t first_query = part / slices * kQueriesAtOnce;
          const std::size_t count = std::min(kQueriesAtOnce, queries_.size() - first_query);
          std::array<const float*, kQueriesAtOnce> vectors{};
          for (std::size_t q = 0; q < count; ++q) vectors[q] = queries_[first_query + q].vector;
          thread_local Scratch<float> scratch;
          float* const distances = scratch.Get(count * slice_cells);
          const std::size_t end =
              std::min<std::size_t>(scope_.cell_count, (part % slices + 1) * slice_cells);
          for (std::size_t cell = part % slices * slice_cells; cell < end;) {
            const CentroidGroup& group = scope_.GroupOf(static_cast<std::uint32_t>(cell));
            const std::size_t cells =
                std::min(end, group.first_cell + group.centroids.count) - cell;
            Distances(metric, {vectors.data(), count},
                      {group.centroids.row(cell - group.first_cell), plan_.dimension, cells},
                      distances);
            for (std::size_t q = 0; q < count; ++q)
              std::copy_n(distances + q * cells, cells, &Keys(first_query + q)[cell]);
            cell += cells;
          }
        });
  }

  void ChooseCells(std::size_t q, std::uint32_t round) {
    QueryState& query = queries_[q];
    Progress& progress = progress_[q];
    if (progress.done) return;
    if (strategy_.kind == Strategy::Kind::kCalibrated && round == 2) BoundCells(q);
    query.next_cells.clear();
    if (strategy_.kind == Strategy::Kind::kFixedProbes) {
      ChooseFixed(q, round);
    } else if (strategy_.kind == Strategy::Kind::kCalibrated) {
      ChooseByBound(q, round);
    } else {
      ChooseByDoubling(q, round);
    }
    progress.cells_taken += query.next_cells.size();
    progress.rows_before_round = query.rows_seen;
    progress.done = query.next_cells.empty();
  }

  void ChooseFixed(std::size_t q, std::uint32_t round) {
    QueryState& query = queries_[q];
    if (round > 1 && !plan_.probes_on_to_k) return;
    if (round > 1 && query.exact.unordered().size() + query.estimates.unordered().size() >= plan_.k)
      return;
    // Each later round doubles the lists probed.
    const std::size_t want = std::min<std::size_t>(plan_.nprobe.value_or(1), scope_.cell_count)
                             << (std::max(round, 2U) - 2);
    for (const CentroidGroup& group : scope_.groups)
      TakeNearest(Keys(q, group), group.first_cell, kNoLimit, want, query.next_cells);
  }

  double AllowedShare() const {
    return static_cast<double>(scope_.indexed_rows) / static_cast<double>(scope_.shard_rows);
  }

  void ChooseByBound(std::size_t q, std::uint32_t round) {
    QueryState& query = queries_[q];
    if (round > 1) {
      // Grow fast: the limit soon settles, and cells beyond it are never taken. A large batch reads
      // most cells in each round, so for it fewer rounds are worth some needless visits.
      const std::size_t growth = queries_.size() >= scope_.cell_count / 4 ? 32 : 4;
      TakeNearest(Keys(q), 0, query.limit(), growth * progress_[q].cells_taken, query.next_cells);
      return;
    }
    for (const CentroidGroup& group : scope_.groups) {
      query.next_cells.push_back(group.first_cell +
                                 static_cast<std::uint32_t>(IndexOfSmallest(Keys(q, group))));
      Keys(q)[query.next_cells.back()] = kExcluded;
    }
    // Start with enough rows for a limit, and to tell how the filter treats this neighbourhood.
    const std::size_t rows = std::max<std::size_t>(2 * plan_.k, 20);
    const std::size_t cells =
        1 + rows * scope_.cell_count / static_cast<std::size_t>(scope_.indexed_rows);
    if (cells > scope_.groups.size())
      TakeNearest(Keys(q), 0, kNoLimit, cells - scope_.groups.size(), query.next_cells);
  }

  // After the first round, turns the other cells' keys from distances into bounds.
  void BoundCells(std::size_t q) {
    const QueryState& query = queries_[q];
    std::int64_t rows = 1;
    for (const std::uint32_t cell : query.next_cells) rows += scope_.RowsOf(cell);
    const double near_share = static_cast<double>(query.rows_seen) / static_cast<double>(rows);
    const FilterShape shape{std::max(near_share, AllowedShare()),
                            near_share < AllowedShare() * 2 / 3};
    const Calibration& calibration = *strategy_.calibration;
    const float reach =
        calibration.ReachFor(plan_.k, strategy_.recall, shape).value_or(strategy_.reach);

    const CellGeometry geometry{plan_.metric, Norm({query.vector, plan_.dimension})};
    for (const CentroidGroup& group : scope_.groups)
      geometry.ToBounds(Keys(q, group), calibration.RadiiOf(group), reach);
    for (const std::uint32_t cell : query.next_cells) Keys(q)[cell] = kExcluded;
  }

  // Once a round that doubled the work adds few of the best rows, those beyond it are fewer still.
  bool LastRoundAddedLittle(std::size_t q, std::uint32_t last_round) const {
    const QueryState& query = queries_[q];
    const float limit = query.limit();
    // A filter may leave stray rows near the query and its bulk far away, so count rows, not cells.
    if (limit == kNoLimit || query.rows_seen < scope_.indexed_rows / 16 ||
        query.rows_seen < progress_[q].rows_before_round * 3 / 2)
      return false;
    double best = 0;
    double added = 0;
    for (const TopK* top : {&query.exact, &query.estimates}) {
      for (const Hit& hit : top->unordered()) {
        best += hit.distance <= limit ? 1 : 0;
        added += hit.distance <= limit && hit.origin == last_round ? 1 : 0;
      }
    }
    return added <= best * (1 - strategy_.recall) / 2;
  }

  void ChooseByDoubling(std::size_t q, std::uint32_t round) {
    if (round > 2 && LastRoundAddedLittle(q, round - 1)) return;
    const std::size_t first_cells =
        std::max<std::size_t>(4 * scope_.groups.size(), scope_.cell_count / 24);
    TakeNearest(Keys(q), 0, kNoLimit, std::max(first_cells, progress_[q].cells_taken),
                queries_[q].next_cells);
  }

  const SearchPlan& plan_;
  const SearchScope& scope_;
  const Strategy& strategy_;
  std::span<QueryState> queries_;
  Buffer<float> keys_;  // By query, then by cell. Lower is better, and a visited cell is kExcluded.
  std::vector<Progress> progress_;
};

}  // namespace

void ProbeShards(const SearchPlan& plan, const SearchScope& scope, const Strategy& strategy,
                 std::span<QueryState> queries, Context& context) {
  CellScan scan(scope, queries, context);
  if (strategy.kind == Strategy::Kind::kEveryList) {
    scan.VisitAll();
  } else {
    Prober(plan, scope, strategy, queries).Run(scan);
  }
}

}  // namespace lakesift
