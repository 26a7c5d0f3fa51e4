#include "ivf/probing.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "io/thread_pool.h"
#include "ivf/cell_ranking.h"

namespace lakesift {
namespace {

// Choosing a query's cells is quick, so a thread takes several queries at a time.
constexpr std::size_t kQueriesPerStep = 16;

// Doubling's first round takes a few lists of each shard, or a fraction of all cells if that is
// more. A smaller start would only add rounds, since it may not stop before it has seen a
// sixteenth of the allowed rows.
constexpr std::size_t kFirstListsPerShard = 4;
constexpr std::size_t kCellsPerFirstCell = 24;
constexpr std::int64_t kAllowedRowsPerSeenRow = 16;
// A query is slow to pass this share of the cells, since it may have to download them.
constexpr double kAffordableShare = 0.24;

// No row beyond this distance can enter the query's result.
float LimitOf(const IndexQuery& query) {
  return std::min(query.exact->limit(), query.estimates->limit());
}

class Prober {
 public:
  Prober(const CellSet& cells, std::size_t k, double recall, std::span<const IndexQuery> queries,
         Context& context)
      : cells_(cells),
        k_(k),
        recall_(recall),
        first_round_(std::max(kFirstListsPerShard * cells.groups.size(),
                              cells.cell_count / kCellsPerFirstCell)),
        affordable_(static_cast<std::size_t>(kAffordableShare * cells.cell_count)),
        queries_(queries),
        ranking_(cells, queries),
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
    std::vector<std::uint32_t>& next = scan_.next_cells(q);
    next.clear();
    if (round <= 2 || !LastRoundAddedLittle(q, round - 1)) TakeAsManyAgain(q, next);
    progress.cells_taken += next.size();
    progress.rows_before_round = scan_.rows_seen(q);
    progress.done = next.empty();
  }

  // Or fewer, to end at the affordable cells, if that still makes a round worth judging by.
  void TakeAsManyAgain(std::size_t q, std::vector<std::uint32_t>& next) {
    const std::size_t taken = progress_[q].cells_taken;
    const bool is_short = IsNextRoundCostly(q) && 3 * affordable_ >= 4 * taken;
    ranking_.Take(q, is_short ? affordable_ - taken : std::max(first_round_, taken), next);
  }

  // Never with estimates, which are too rough to stop early by, nor with only a few cells.
  bool IsNextRoundCostly(std::size_t q) const {
    return 2 * progress_[q].cells_taken > affordable_ && affordable_ >= 2 * first_round_ &&
           cells_.compressed_shards == 0;
  }

  // If doubling the work added few of the best rows, the cells beyond hold fewer
  // still. The round may add half of the tolerated misses, which leaves as many for those cells.
  bool LastRoundAddedLittle(std::size_t q, std::uint32_t last_round) const {
    const IndexQuery& query = queries_[q];
    const float limit = LimitOf(query);
    // A filter may leave stray rows near the query and most of its rows far away. So a round counts
    // only if it added at least half as many allowed rows as were seen before it, or a short one a
    // quarter.
    const std::int64_t seen = scan_.rows_seen(q);
    const std::int64_t before = progress_[q].rows_before_round;
    if (limit == kNoLimit || seen < cells_.allowed_rows / kAllowedRowsPerSeenRow ||
        seen < before + before / (progress_[q].cells_taken == affordable_ ? 4 : 2))
      return false;
    std::vector<Hit> best;
    for (const Collector* collector : {query.exact, query.estimates}) {
      std::ranges::copy_if(collector->unordered(), std::back_inserter(best),
                           [&](const Hit& hit) { return hit.distance <= limit; });
    }
    if (IsWithinTolerance(best, last_round, 0.5)) return true;
    // Before a costly round it is enough that this holds for the nearest quarter of them.
    const std::size_t nearer = std::max(k_, best.size() / 4);
    if (!IsNextRoundCostly(q) || nearer >= best.size()) return false;
    std::ranges::sort(best, {}, [](const Hit& hit) { return std::pair(hit.distance, hit.origin); });
    const auto nearest = std::span(best).first(nearer);
    if (IsWithinTolerance(nearest, last_round, 0.5)) return true;
    // At the last affordable cell a stray row may pass too, if these rows reach well beyond the
    // result and the farther ones show no long tail.
    return progress_[q].cells_taken == affordable_ && nearer >= 2 * k_ &&
           IsWithinTolerance(nearest, last_round, 1) && IsWithinTolerance(best, last_round, 2);
  }

  // Whether the round's share of `hits` is at most `factor` times the tolerated share of misses.
  bool IsWithinTolerance(std::span<const Hit> hits, std::uint32_t round, double factor) const {
    return static_cast<double>(std::ranges::count(hits, round, &Hit::origin)) <=
           static_cast<double>(hits.size()) * (1 - recall_) * factor;
  }

  const CellSet& cells_;
  std::size_t k_;
  double recall_;
  // Both in cells.
  std::size_t first_round_;
  std::size_t affordable_;
  std::span<const IndexQuery> queries_;
  CellRanking ranking_;
  CellScan scan_;
  std::vector<Progress> progress_;  // By query.
};

}  // namespace

void ProbeByRank(const CellSet& cells, ListRanks lists, std::span<const IndexQuery> queries,
                 Context& context) {
  CellRanking ranking(cells, queries);
  CellScan scan(cells, queries, context);
  ParallelForEach(queries.size(), kQueriesPerStep, [&](std::size_t q) {
    std::vector<std::uint32_t> probed_before;
    for (const CentroidGroup& group : cells.groups) {
      if (lists.begin >= group.centroids.count) continue;
      if (lists.begin > 0) ranking.Take(q, lists.begin, probed_before, &group);
      ranking.Take(q, std::min(lists.end, group.centroids.count) - lists.begin, scan.next_cells(q),
                   &group);
    }
  });
  scan.VisitNext(1);
}

void ProbeByDoubling(const CellSet& cells, std::size_t k, double recall,
                     std::span<const IndexQuery> queries, Context& context) {
  Prober(cells, k, recall, queries, context).Run();
}

}  // namespace lakesift
