#include "search/cohort_search.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "companion/preload.h"
#include "filter/batch_filters.h"
#include "io/thread_pool.h"
#include "search/route_search.h"

namespace lakesift {
namespace {

// So few rows are measured from the table in less time than it takes to open the index for them.
constexpr std::int64_t kFewRows = 32;
// Each cohort weighs the table against a cold index by its own rows, but many share the index's
// cost.
constexpr std::size_t kMostCohortsPastIndex = 4;

bool MayMeasureFewRows(const SearchPlan& plan) {
  if (plan.text) return false;
  const ShardList& shards = plan.column->shards;
  // `nprobe` and `refine` ask for the index's own answer, and one that is loaded saves a round
  // trip.
  return !plan.nprobe && !plan.refine && (!shards.is_remote() || AreCold(shards));
}

// One route's searches.
class CohortSearch {
 public:
  CohortSearch(const SnapshotPart& part, const RouteBatch& route, const BatchFilters& filters,
               const PartRequest& request, Context& context)
      : part_(part),
        plan_(*route.plan),
        filters_(filters),
        queries_(route.queries),
        request_(request),
        context_(context),
        measures_few_(MayMeasureFewRows(plan_)),
        found_(queries_.size()),
        few_rows_(queries_.size()) {}

  // `allowed` is as in AllowList. Safe from many threads, for different cohorts.
  PartReport Search(const BatchFilters::Cohort& cohort, const RowSet* allowed) {
    if (cohort.adds_nothing()) return SearchIn({allowed}, cohort);
    if (measures_few_ && allowed->size() <= kFewRows) return PutAside(*allowed, cohort);
    return SearchIn({allowed, filters_.cohorts().size() <= kMostCohortsPastIndex}, cohort);
  }

  // Once all cohorts are searched.
  std::vector<Candidates> Finish() && {
    if (!measures_few_) return std::move(found_);
    const auto measured = MeasureCandidates(part_.snapshot, plan_, queries_, few_rows_, context_);
    for (std::size_t q = 0; q < measured.size(); ++q) {
      context_.counters.raw_rows_scored += std::ssize(measured[q]);
      MergeHits(measured[q], plan_.k, found_[q].exact);
    }
    return std::move(found_);
  }

 private:
  PartReport SearchIn(AllowList allowed, const BatchFilters::Cohort& cohort) {
    std::vector<SearchQuery> queries;
    queries.reserve(cohort.queries.size());
    for (const std::size_t q : cohort.queries)
      queries.push_back(
          {queries_[q].vector, {.excluded = filters_.SkippedBy(q)}, queries_[q].text});
    StageClock unstarted;  // Cohorts run side by side.
    PartResult result =
        SearchAllowed(part_, {&plan_, queries}, allowed, request_, unstarted, context_);
    for (std::size_t i = 0; i < queries.size(); ++i)
      found_[cohort.queries[i]] = std::move(result.found[i]);
    return std::move(result.report);
  }

  // The vectors of all such cohorts are fetched together, by Finish.
  PartReport PutAside(const RowSet& allowed, const BatchFilters::Cohort& cohort) {
    const RowSet rows = plan_.options->indexed_only ? allowed & plan_.column->covered : allowed;
    const std::vector<RowId> ids = rows.Ids(rows.Bounds());
    for (const std::size_t q : cohort.queries) {
      for (const RowId row : ids) {
        if (!std::ranges::binary_search(filters_.SkippedBy(q), row))
          few_rows_[q].estimated.push_back({row});
      }
    }
    PartReport report{.extent = {.allowed_rows = rows.size()}};
    if (request_.explains) report.strategy.reason = "each filter allows only a few rows";
    return report;
  }

  const SnapshotPart& part_;
  const SearchPlan& plan_;
  const BatchFilters& filters_;
  QueryBatch queries_;
  const PartRequest& request_;
  Context& context_;
  bool measures_few_;
  std::vector<Candidates> found_;
  std::vector<Candidates> few_rows_;
};

// `report` with its conjuncts as one, so that the reports of different filters can be merged.
FilterReport AsOneConjunct(const FilterReport& report) {
  FilterReport one{.conjuncts = {{}}, .indexes_set_aside = report.indexes_set_aside};
  for (const ConjunctReport& conjunct : report.conjuncts)
    MergeFilterReport({.conjuncts = {conjunct}}, one);
  return one;
}

}  // namespace

std::vector<PartResult> SearchCohorts(const SnapshotPart& part, std::span<const RouteBatch> routes,
                                      const RowSet& shared, const RowSet* evaluated,
                                      const PartRequest& request, StageClock& clock,
                                      Context& context) {
  const SearchPlan& plan = *routes.front().plan;
  const QueryBatch queries = routes.front().queries;
  std::vector<QueryFilter> own;
  own.reserve(queries.size());
  std::ranges::transform(queries, std::back_inserter(own), &SearchQuery::filter);
  FilterReport lookups;
  const BatchFilters filters(
      part.snapshot, own, plan.group_field.get(), shared,
      plan.query_filter ? plan.query_filter->shared_expressions() : Predicate(),
      plan.scalar_index_use, context, request.explains ? &lookups : nullptr);
  clock.End("filter");

  const auto cohorts = filters.cohorts();
  std::vector<CohortSearch> searches;
  searches.reserve(routes.size());
  for (const RouteBatch& route : routes)
    searches.emplace_back(part, route, filters, request, context);
  std::vector reports(routes.size(), std::vector<PartReport>(cohorts.size()));
  ParallelFor(cohorts.size(), [&](std::size_t c) {
    context.CheckCancelled();
    const BatchFilters::Cohort& cohort = cohorts[c];
    FilterReport tests;
    std::optional<RowSet> own_rows;
    if (!cohort.adds_nothing())
      own_rows = filters.AllowedRows(cohort, request.explains ? &tests : nullptr);
    for (std::size_t r = 0; r < routes.size(); ++r)
      reports[r][c] = searches[r].Search(cohort, own_rows ? &*own_rows : evaluated);
    if (request.explains) reports.front()[c].filter = AsOneConjunct(tests);
  });
  std::vector<PartResult> results;
  for (std::size_t r = 0; r < routes.size(); ++r) {
    results.push_back({std::move(searches[r]).Finish(), MergeReports(reports[r])});
    results.back().report.cohorts = std::ssize(cohorts);
  }
  clock.End("search");
  if (request.explains) MergeFilterReport(AsOneConjunct(lookups), results.front().report.filter);
  return results;
}

}  // namespace lakesift
