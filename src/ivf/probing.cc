#include "ivf/probing.h"

#include <algorithm>

#include "io/thread_pool.h"
#include "ivf/cell_bound.h"
#include "ivf/cell_ranking.h"

namespace lakesift {
namespace {

// Choosing a query's cells is quick, so a thread takes several queries at a time.
constexpr std::size_t kQueriesPerStep = 16;

// kCalibrated's first round expects at least this many allowed rows, and twice k: enough for a
// limit, and to see how selective the filter is near the query.
constexpr std::size_t kFirstRoundRows = 20;
// Each later round may take this many times the cells so far. That can be generous, since the limit
// soon settles and no cell beyond it is taken.
constexpr std::size_t kRoundGrowth = 4;
// A batch with a query for every few cells reads most cells in each round anyway. For it, fewer
// rounds are worth some needless visits.
constexpr std::size_t kCellsPerQueryInLargeBatch = 4;
constexpr std::size_t kLargeBatchRoundGrowth = 32;

// kDoubling's first round takes a few lists of each shard, or a fraction of all cells if that is
// more. A smaller start would only add rounds, since it may not stop before it has seen a
// sixteenth of the allowed rows.
constexpr std::size_t kFirstListsPerShard = 4;
constexpr std::size_t kCellsPerFirstCell = 24;
constexpr std::int64_t kAllowedRowsPerSeenRow = 16;

// No row beyond this distance can enter the query's result.
float LimitOf(const IndexQuery& query) {
  return std::min(query.exact->limit(), query.estimates->limit());
}

class Prober {
 public:
  Prober(const CellSet& cells, const IndexParams& params, const Strategy& strategy,
         std::span<const IndexQuery> queries, Context& context)
      : cells_(cells),
        params_(params),
        strategy_(strategy),
        queries_(queries),
        ranking_(cells, CentroidMetric(params.metric), queries),
        scan_(cells, queries, context),
        progress_(queries.size()) {}

  void Run() {
    for (std::uint32_t round = 1;; ++round) {
      ParallelForEach(queries_.size(), kQueriesPerStep,
                      [&](std::size_t q) { ChooseCells(q, round); });
      if (std::ranges::all_of(progress_, &Progress::done)) return;
      scan_.VisitNext(round);
    }
  }

 private:
  struct Progress {
    std::size_t cells_taken = 0;
    std::int64_t rows_before_round = 0;
    bool done = false;
  };

  void ChooseCells(std::size_t q, std::uint32_t round) {
    Progress& progress = progress_[q];
    if (progress.done) return;
    const bool calibrated = strategy_.kind == Strategy::Kind::kCalibrated;
    if (calibrated && round == 2) RankByBound(q);
    std::vector<std::uint32_t>& next = scan_.next_cells(q);
    next.clear();
    if (!calibrated) {
      if (round <= 2 || !LastRoundAddedLittle(q, round - 1)) TakeAsManyAgain(q, next);
    } else if (round == 1) {
      TakeNearest(q, next);
    } else {
      TakeWithinLimit(q, next);
    }
    progress.cells_taken += next.size();
    progress.rows_before_round = scan_.rows_seen(q);
    progress.done = next.empty();
  }

  // kCalibrated's first round: the nearest cell of each group, and more under a selective filter.
  void TakeNearest(std::size_t q, std::vector<std::uint32_t>& next) {
    for (const CentroidGroup& group : cells_.groups) {
      next.push_back(group.first_cell +
                     static_cast<std::uint32_t>(IndexOfSmallest(ranking_.keys(q, group))));
      ranking_.keys(q)[next.back()] = kExcluded;
    }
    const std::size_t rows = std::max(2 * params_.k, kFirstRoundRows);
    const std::size_t wanted =
        1 + rows * cells_.cell_count / static_cast<std::size_t>(cells_.allowed_rows);
    if (wanted > next.size()) ranking_.Take(q, wanted - next.size(), kNoLimit, next);
  }

  // Turns the keys of the cells that the first round left from distances into lower bounds, with
  // the reach that suits the filter as that round saw it.
  void RankByBound(std::size_t q) {
    const std::vector<std::uint32_t>& visited = scan_.next_cells(q);
    std::int64_t rows = 1;
    for (const std::uint32_t cell : visited) rows += cells_.RowsOf(cell);
    const auto shape = FilterShape::Of(
        static_cast<double>(scan_.rows_seen(q)) / static_cast<double>(rows),
        static_cast<double>(cells_.allowed_rows) / static_cast<double>(cells_.rows));
    const Calibration& calibration = *strategy_.calibration;
    const float reach =
        calibration.ReachFor(params_.k, strategy_.recall, shape).value_or(strategy_.reach);

    const CellGeometry geometry{params_.metric, Norm({queries_[q].vector, params_.dimension})};
    for (const CentroidGroup& group : cells_.groups)
      geometry.ToBounds(ranking_.keys(q, group), calibration.RadiiOf(group), reach);
    for (const std::uint32_t cell : visited) ranking_.keys(q)[cell] = kExcluded;
  }

  // kCalibrated's later rounds. It ends when no cell's bound is within the limit.
  void TakeWithinLimit(std::size_t q, std::vector<std::uint32_t>& next) {
    const bool large_batch = queries_.size() >= cells_.cell_count / kCellsPerQueryInLargeBatch;
    const std::size_t growth = large_batch ? kLargeBatchRoundGrowth : kRoundGrowth;
    ranking_.Take(q, growth * progress_[q].cells_taken, LimitOf(queries_[q]), next);
  }

  // A round of kDoubling.
  void TakeAsManyAgain(std::size_t q, std::vector<std::uint32_t>& next) {
    const std::size_t first_round = std::max(kFirstListsPerShard * cells_.groups.size(),
                                             cells_.cell_count / kCellsPerFirstCell);
    ranking_.Take(q, std::max(first_round, progress_[q].cells_taken), kNoLimit, next);
  }

  // kDoubling's end. If doubling the work added few of the best rows, the cells beyond hold fewer
  // still. The round may add half of the tolerated misses, which leaves as many for those cells.
  bool LastRoundAddedLittle(std::size_t q, std::uint32_t last_round) const {
    const IndexQuery& query = queries_[q];
    const float limit = LimitOf(query);
    // A filter may leave stray rows near the query and most of its rows far away. So a round counts
    // only if it added at least half as many allowed rows as were seen before it.
    const std::int64_t seen = scan_.rows_seen(q);
    if (limit == kNoLimit || seen < cells_.allowed_rows / kAllowedRowsPerSeenRow ||
        seen < progress_[q].rows_before_round * 3 / 2)
      return false;
    double best = 0;
    double added = 0;
    for (const Collector* collector : {query.exact, query.estimates}) {
      for (const Hit& hit : collector->unordered()) {
        best += hit.distance <= limit ? 1 : 0;
        added += hit.distance <= limit && hit.origin == last_round ? 1 : 0;
      }
    }
    return added <= best * (1 - strategy_.recall) / 2;
  }

  const CellSet& cells_;
  const IndexParams& params_;
  const Strategy& strategy_;
  std::span<const IndexQuery> queries_;
  CellRanking ranking_;
  CellScan scan_;
  std::vector<Progress> progress_;  // By query.
};

}  // namespace

void ProbeByRank(const CellSet& cells, ListRanks lists, std::span<const IndexQuery> queries,
                 Context& context) {
  // Paimon ranks lists by L2 for every metric, and `nprobe` means what it means there.
  CellRanking ranking(cells, Metric::kL2, queries);
  CellScan scan(cells, queries, context);
  ParallelForEach(queries.size(), kQueriesPerStep, [&](std::size_t q) {
    std::vector<std::uint32_t> probed_before;
    for (const CentroidGroup& group : cells.groups) {
      if (lists.begin >= group.centroids.count) continue;
      if (lists.begin > 0) ranking.Take(q, lists.begin, kNoLimit, probed_before, &group);
      ranking.Take(q, std::min(lists.end, group.centroids.count) - lists.begin, kNoLimit,
                   scan.next_cells(q), &group);
    }
  });
  scan.VisitNext(1);
}

void ProbeForRecall(const CellSet& cells, const IndexParams& params, const Strategy& strategy,
                    std::span<const IndexQuery> queries, Context& context) {
  Prober(cells, params, strategy, queries, context).Run();
}

}  // namespace lakesift
