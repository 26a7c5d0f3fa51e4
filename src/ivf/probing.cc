#include "ivf/probing.h"

#include <algorithm>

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

// No row beyond this distance can enter the query's result.
float LimitOf(const IndexQuery& query) {
  return std::min(query.exact->limit(), query.estimates->limit());
}

class Prober {
 public:
  Prober(const CellSet& cells, double recall, std::span<const IndexQuery> queries, Context& context)
      : cells_(cells),
        recall_(recall),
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

  void TakeAsManyAgain(std::size_t q, std::vector<std::uint32_t>& next) {
    const std::size_t first_round = std::max(kFirstListsPerShard * cells_.groups.size(),
                                             cells_.cell_count / kCellsPerFirstCell);
    ranking_.Take(q, std::max(first_round, progress_[q].cells_taken), next);
  }

  // If doubling the work added few of the best rows, the cells beyond hold fewer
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
    return added <= best * (1 - recall_) / 2;
  }

  const CellSet& cells_;
  double recall_;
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

void ProbeByDoubling(const CellSet& cells, double recall, std::span<const IndexQuery> queries,
                     Context& context) {
  Prober(cells, recall, queries, context).Run();
}

}  // namespace lakesift
