#include "search/part_search.h"

#include <algorithm>
#include <utility>

#include "io/thread_pool.h"
#include "search/raw_scan.h"
#include "vector/top_k.h"

namespace lakesift {
namespace {

// From this many queries on, preparing the allow-list costs less than it saves them.
constexpr std::size_t kLargeBatch = 64;

std::vector<Hit> TakeBest(Collector& collector, std::size_t count) {
  std::vector<Hit> hits = collector.TakeSorted();
  hits.resize(std::min(hits.size(), count));
  return hits;
}

// Retrieves from one scope, in this process. It notes its largest pool in the report.
class ScopeRetriever final : public Retriever {
 public:
  ScopeRetriever(const TableSnapshot& snapshot, const SearchPlan& plan, const SearchScope& scope,
                 const IndexScan& scan, const RowPrefetch* prefetch, PartReport& report,
                 StageClock& clock, Context& context)
      : snapshot_(snapshot),
        plan_(plan),
        scope_(scope),
        scan_(scan),
        prefetch_(prefetch),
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
  struct Collectors {
    TopK exact;
    TopK estimates;
  };

  void ScanRaw(std::span<const IndexQuery> queries) const {
    const RowSet& rows = scope_.raw;
    const auto scan = [&] { ScanRawRows(snapshot_, plan_, rows, ExactQueries(queries), context_); };
    if (prefetch_ == nullptr || !scope_.bypasses_index) return scan();
    RunTogether({scan, [&] { (*prefetch_)(rows.Ids(rows.Bounds())); }});
  }

  void RetrieveBatch(QueryBatch vectors, const Round& round, std::span<Candidates> found) {
    // Probing stops by the k-th distance, so it needs k rows even if they are below `min_score`.
    const float limit = scan_.is_exhaustive() && !plan_.nprobe ? plan_.distance_limit : kNoLimit;
    const std::size_t exact_capacity = scan_.CapacityFor(plan_.k);
    const std::size_t estimates_capacity = scan_.CapacityFor(round.pool);
    std::vector<Collectors> collectors(vectors.size());
    std::vector<IndexQuery> queries(vectors.size());
    for (std::size_t q = 0; q < queries.size(); ++q) {
      collectors[q].exact.Reset(exact_capacity, limit);
      if (report_.gives_estimates) collectors[q].estimates.Reset(estimates_capacity);
      queries[q] = {vectors[q], &collectors[q].exact, &collectors[q].estimates, prefetch_};
    }

    // Raw rows come first, since their hits let the index stop sooner.
    if (round.lists.begin == 0 && !scope_.raw.empty()) ScanRaw(queries);
    scan_.Run(queries, round.lists, context_);

    constexpr std::size_t kSortsPerStep = 64;  // One takes less time than handing it to a thread.
    ParallelForEach(queries.size(), kSortsPerStep, [&](std::size_t q) {
      found[q] = {TakeBest(*queries[q].exact, plan_.k),
                  TakeBest(*queries[q].estimates, round.pool)};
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

PartResult SearchPart(const SnapshotPart& part, const SearchPlan& plan, QueryBatch queries,
                      const PartRequest& request, StageClock& clock, Context& context) {
  PartResult result;
  PartReport& report = result.report;
  const bool searches = request.goal != SearchGoal::kReport;

  std::shared_ptr<const SearchScope> scope;
  if (searches && NeedsEvaluation(plan.options->where)) {
    const RowSet allowed =
        AllowedRows(part.snapshot, plan.options->where, part.prepared, plan.scalar_index_use,
                    context, request.explains ? &report.filter : nullptr, part.answers);
    clock.End("filter");
    const Reuse reuse = queries.size() >= kLargeBatch ? Reuse::kLargeBatch : Reuse::kNone;
    scope = std::make_shared<const SearchScope>(
        SearchScope::Make(part.snapshot, plan, allowed, reuse, context));
  } else {
    scope = SearchScope::Cached(part.snapshot, plan, part.prepared, context);
  }
  const VectorIndex& index = *scope->index;
  context.counters.shards_searched += index.summary().shards;
  context.counters.shards_skipped += index.summary().skipped_shards;
  report.extent = {scope->allowed_rows(), index.summary().most_lists};
  report.gives_estimates = index.summary().gives_estimates;
  clock.End("shards");

  if (searches) {
    const std::unique_ptr<IndexScan> scan = index.PlanScan(plan, queries.size(), context);
    clock.End("strategy");
    ScopeRetriever retriever(part.snapshot, plan, *scope, *scan, part.prefetch, report, clock,
                             context);
    result.found = request.goal == SearchGoal::kNeighbours
                       ? FindNeighbours(plan, queries, retriever)
                       : retriever.Retrieve(queries, request.round);
    if (request.explains) report.strategy = scan->Describe();
  } else {
    result.found.resize(queries.size());
    report.strategy = index.PredictScan(plan);
  }
  if (request.explains) {
    if (scope->bypasses_index) {
      report.strategy = {.reason =
                             "the few allowed rows cost less to fetch from the table than "
                             "from the index, which is not in the cache"};
    }
    report.coverage = Coverage::Of(part.snapshot, plan, part.range, context);
    clock.Skip();
  }
  return result;
}

PartReport MergeReports(std::span<const PartReport> parts) {
  PartReport all;
  std::int64_t most_rows = -1;
  for (const PartReport& part : parts) {
    all.extent.allowed_rows += part.extent.allowed_rows;
    all.extent.most_lists = std::max(all.extent.most_lists, part.extent.most_lists);
    MergeFilterReport(part.filter, all.filter);
    all.coverage.indexed += part.coverage.indexed;
    all.coverage.raw += part.coverage.raw;
    all.coverage.deleted += part.coverage.deleted;
    all.gives_estimates = all.gives_estimates || part.gives_estimates;
    all.largest_pool = std::max(all.largest_pool, part.largest_pool);
    if (part.extent.allowed_rows <= most_rows) continue;
    most_rows = part.extent.allowed_rows;
    all.strategy = part.strategy;
  }
  return all;
}

}  // namespace lakesift
