#include "search/cohort_search.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "companion/preload.h"
#include "filter/batch_filters.h"
#include "io/thread_pool.h"
#include "search/scope_search.h"

namespace lakesift {
namespace {

// So few rows are measured from the table in less time than it takes to open the index for them.
constexpr std::int64_t kFewRows = 32;
// Each cohort weighs the table against a cold index by its own rows, but many share the index's
// cost.
constexpr std::size_t kMostCohortsPastIndex = 4;

bool MayMeasureFewRows(const SearchPlan& plan) {
  const ShardList& shards = plan.column->shards;
  // `nprobe` and `refine` ask for the index's own answer, and one that is loaded saves a round
  // trip.
  return !plan.nprobe && !plan.refine && (!shards.is_remote() || AreCold(shards));
}

class CohortSearch {
 public:
  CohortSearch(const SnapshotPart& part, const SearchPlan& plan, const BatchFilters& filters,
               const SharedScope& shared_scope, QueryBatch queries, const PartRequest& request,
               Context& context)
      : part_(part),
        plan_(plan),
        filters_(filters),
        shared_scope_(shared_scope),
        queries_(queries),
        request_(request),
        context_(context),
        measures_few_(MayMeasureFewRows(plan)),
        found_(queries.size()),
        few_rows_(queries.size()) {}

  // Safe from many threads, for different cohorts.
  PartReport Search(const BatchFilters::Cohort& cohort) {
    context_.CheckCancelled();
    if (cohort.adds_nothing()) return SearchIn(*shared_scope_(cohort.queries.size()), cohort);
    FilterReport tests;
    const RowSet allowed = filters_.AllowedRows(cohort, request_.explains ? &tests : nullptr);
    PartReport report =
        measures_few_ && allowed.size() <= kFewRows
            ? PutAside(allowed, cohort)
            : SearchIn(
                  SearchScope::Make(part_.snapshot, plan_, allowed, ReuseFor(cohort.queries.size()),
                                    context_, filters_.cohorts().size() <= kMostCohortsPastIndex),
                  cohort);
    report.filter = std::move(tests);
    return report;
  }

  // Once all cohorts are searched.
  std::vector<Candidates> Finish() && {
    const auto measured = MeasureCandidates(part_.snapshot, plan_, queries_, few_rows_, context_);
    for (std::size_t q = 0; q < measured.size(); ++q) {
      context_.counters.raw_rows_scored += std::ssize(measured[q]);
      MergeHits(measured[q], plan_.k, found_[q].exact);
    }
    return std::move(found_);
  }

 private:
  PartReport SearchIn(const SearchScope& scope, const BatchFilters::Cohort& cohort) {
    std::vector<SearchQuery> queries;
    queries.reserve(cohort.queries.size());
    for (const std::size_t q : cohort.queries)
      queries.push_back({queries_[q].vector, {.excluded = filters_.SkippedBy(q)}});
    StageClock unstarted;  // Cohorts run side by side.
    PartResult result = SearchInScope(part_, plan_, scope, queries, request_, unstarted, context_);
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
  const SharedScope& shared_scope_;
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

PartResult SearchCohorts(const SnapshotPart& part, const SearchPlan& plan, const RowSet& shared,
                         const SharedScope& shared_scope, QueryBatch queries,
                         const PartRequest& request, StageClock& clock, Context& context) {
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
  CohortSearch search(part, plan, filters, shared_scope, queries, request, context);
  std::vector<PartReport> reports(cohorts.size());
  ParallelFor(cohorts.size(), [&](std::size_t i) { reports[i] = search.Search(cohorts[i]); });
  PartResult result{std::move(search).Finish()};
  clock.End("search");

  if (request.explains) {
    for (PartReport& report : reports) report.filter = AsOneConjunct(report.filter);
  }
  result.report = MergeReports(reports);
  if (request.explains) MergeFilterReport(AsOneConjunct(lookups), result.report.filter);
  result.report.cohorts = std::ssize(cohorts);
  return result;
}

}  // namespace lakesift
