#include "search/part_search.h"

#include <algorithm>
#include <utility>

#include "search/cohort_search.h"
#include "search/route_search.h"

namespace lakesift {
namespace {

// Whether some query's allow-list may differ from the shared one.
bool HaveOwnFilters(QueryBatch queries) {
  return std::ranges::any_of(queries, [](const SearchQuery& query) {
    return query.filter.condition != nullptr || query.filter.groups != nullptr;
  });
}

}  // namespace

std::vector<PartResult> SearchPart(const SnapshotPart& part, std::span<const RouteBatch> routes,
                                   const PartRequest& request, StageClock& clock,
                                   Context& context) {
  const SearchPlan& plan = *routes.front().plan;
  const bool searches = request.goal != SearchGoal::kReport;
  const bool evaluates = searches && plan.has_shared_filter;
  const bool has_cohorts = searches && HaveOwnFilters(routes.front().queries);

  FilterReport filter;
  std::optional<RowSet> own_rows;
  std::optional<RowSet>& shared = part.shared_rows != nullptr ? *part.shared_rows : own_rows;
  if (!shared && (evaluates || has_cohorts)) {
    shared = AllowedRows(part.snapshot, plan.predicate.get(), plan.options->where.row_ids,
                         part.prepared, plan.scalar_index_use, context,
                         request.explains ? &filter : nullptr, part.answers);
    clock.End("filter");
  }
  const RowSet* const evaluated = evaluates ? &shared.value() : nullptr;

  std::vector<PartResult> results;
  if (has_cohorts) {
    results = SearchCohorts(part, routes, shared.value(), evaluated, request, clock, context);
  } else {
    for (const RouteBatch& route : routes)
      results.push_back(SearchAllowed(part, route, {evaluated}, request, clock, context));
  }
  if (request.explains) {
    PartReport& first = results.front().report;
    first.own_filters = std::exchange(first.filter, std::move(filter));
    for (std::size_t i = 0; i < routes.size(); ++i)
      results[i].report.coverage =
          Coverage::Of(part.snapshot, *routes[i].plan, part.range, context);
    clock.Skip();
  }
  return results;
}

PartReport MergeReports(std::span<const PartReport> parts) {
  PartReport all;
  std::int64_t most_rows = -1;
  for (const PartReport& part : parts) {
    all.extent.allowed_rows += part.extent.allowed_rows;
    all.extent.most_lists = std::max(all.extent.most_lists, part.extent.most_lists);
    all.is_provisional = all.is_provisional || part.is_provisional;
    MergeFilterReport(part.filter, all.filter);
    MergeFilterReport(part.own_filters, all.own_filters);
    all.cohorts = std::max(all.cohorts, part.cohorts);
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
