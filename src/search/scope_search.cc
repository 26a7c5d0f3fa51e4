#include "search/scope_search.h"

#include <algorithm>
#include <utility>

#include "io/thread_pool.h"
#include "search/raw_scan.h"
#include "vector/top_k.h"

namespace lakesift {
namespace {

std::vector<Hit> TakeBest(Collector& collector, std::size_t count) {
  std::vector<Hit> hits = collector.TakeSorted();
  hits.resize(std::min(hits.size(), count));
  return hits;
}

// One collector for each query of a batch.
class Collectors {
 public:
  // They keep the best `wanted` rows within `radius`, and what else the scan needs to stop by.
  Collectors(const IndexScan& scan, QueryBatch queries, std::size_t wanted, float radius,
             bool is_steered)
      : nearest_(is_steered && radius != kNoLimit ? 0 : queries.size()),
        ranges_(queries.size() - nearest_.size()) {
    const std::size_t most = scan.CapacityFor(wanted);
    for (std::size_t q = 0; q < nearest_.size(); ++q)
      nearest_[q].Reset(most, radius, queries[q].filter.excluded);
    for (std::size_t q = 0; q < ranges_.size(); ++q)
      ranges_[q].Reset(scan.CapacityFor(1), most, radius, queries[q].filter.excluded);
  }

  Collector* Of(std::size_t query) {
    return ranges_.empty() ? static_cast<Collector*>(&nearest_[query]) : &ranges_[query];
  }

 private:
  std::vector<TopK> nearest_;
  std::vector<RangeCollector> ranges_;
};

// It notes its largest pool in the report.
class ScopeRetriever final : public Retriever {
 public:
  ScopeRetriever(const SnapshotPart& part, const SearchPlan& plan, const SearchScope& scope,
                 const IndexScan& scan, PartReport& report, StageClock& clock, Context& context)
      : snapshot_(part.snapshot),
        plan_(plan),
        scope_(scope),
        scan_(scan),
        prefetch_(part.prefetch),
        report_(report),
        clock_(clock),
        context_(context) {}

  std::vector<Candidates> Retrieve(QueryBatch queries, const Round& round) override {
    report_.largest_pool = round.pool;
    std::vector<Candidates> found(queries.size());
    const std::size_t step = scan_.max_batch();
    for (std::size_t first = 0; first < queries.size(); first += step) {
      if (queries.size() > step)
        context_.ReportProgress("searching", static_cast<std::int64_t>(first), std::ssize(queries));
      const std::size_t count = std::min(step, queries.size() - first);
      RetrieveBatch(queries.subspan(first, count), round, std::span(found).subspan(first, count));
    }
    clock_.End("search");
    return found;
  }

  std::vector<Neighbours> Refine(QueryBatch queries, std::vector<Candidates> candidates,
                                 std::size_t pool) override {
    auto refined =
        RefineCandidates(snapshot_, plan_, queries, std::move(candidates), pool, context_);
    if (report_.gives_estimates) clock_.End("refine");
    return refined;
  }

  bool can_resume() const override { return true; }
  Extent extent() const override { return report_.extent; }

 private:
  void ScanRaw(std::span<const IndexQuery> queries) const {
    const RowSet& rows = scope_.raw;
    const auto scan = [&] { ScanRawRows(snapshot_, plan_, rows, ExactQueries(queries), context_); };
    if (prefetch_ == nullptr || !scope_.bypasses_index) return scan();
    RunTogether({scan, [&] { (*prefetch_)(rows.Ids(rows.Bounds())); }});
  }

  void RetrieveBatch(QueryBatch batch, const Round& round, std::span<Candidates> found) {
    const bool is_steered = !scan_.is_exhaustive() && !plan_.nprobe;
    Collectors exact(scan_, batch, plan_.k, plan_.radius, is_steered);
    // An estimate beyond the radius may be refined to a distance within it.
    Collectors estimates(scan_, batch.first(report_.gives_estimates ? batch.size() : 0), round.pool,
                         plan_.returns_estimates ? plan_.radius : kNoLimit, is_steered);
    TopK no_estimates;
    std::vector<IndexQuery> queries(batch.size());
    for (std::size_t q = 0; q < queries.size(); ++q) {
      queries[q] = {batch[q].vector, exact.Of(q),
                    report_.gives_estimates ? estimates.Of(q) : &no_estimates, prefetch_,
                    batch[q].filter.excluded};
    }

    // Raw rows come first, since their hits let the index stop sooner.
    if (round.lists.begin == 0 && !scope_.raw.empty()) ScanRaw(queries);
    scan_.Run(queries, round.lists, context_);

    constexpr std::size_t kSortsPerStep = 64;  // One takes less time than handing it to a thread.
    ParallelForEach(queries.size(), kSortsPerStep, [&](std::size_t q) {
      found[q].exact = TakeBest(*queries[q].exact, plan_.k);
      if (report_.gives_estimates) found[q].estimated = TakeBest(*queries[q].estimates, round.pool);
    });
  }

  const TableSnapshot& snapshot_;
  const SearchPlan& plan_;
  const SearchScope& scope_;
  const IndexScan& scan_;
  const RowPrefetch* prefetch_;
  PartReport& report_;
  StageClock& clock_;
  Context& context_;
};

}  // namespace

PartResult SearchInScope(const SnapshotPart& part, const SearchPlan& plan, const SearchScope& scope,
                         QueryBatch queries, const PartRequest& request, StageClock& clock,
                         Context& context) {
  PartResult result;
  PartReport& report = result.report;
  const VectorIndex& index = *scope.index;
  context.counters.shards_searched += index.summary().shards;
  context.counters.shards_skipped += index.summary().skipped_shards;
  report.extent = {scope.allowed_rows(), index.summary().most_lists};
  report.is_provisional = scope.is_provisional;
  report.gives_estimates = index.summary().gives_estimates;
  clock.End("shards");

  if (request.goal == SearchGoal::kReport) {
    result.found.resize(queries.size());
    report.strategy = index.PredictScan(plan);
  } else {
    const std::unique_ptr<IndexScan> scan = index.PlanScan(plan, queries.size(), context);
    clock.End("strategy");
    ScopeRetriever retriever(part, plan, scope, *scan, report, clock, context);
    result.found = request.goal == SearchGoal::kNeighbours
                       ? FindNeighbours(plan, queries, retriever)
                       : retriever.Retrieve(queries, request.round);
    if (request.explains) report.strategy = scan->Describe();
  }
  if (request.explains && scope.bypasses_index) {
    report.strategy = {.reason =
                           "the few allowed rows cost less to fetch from the table than "
                           "from the index, which is not in the cache"};
  }
  return result;
}

}  // namespace lakesift
