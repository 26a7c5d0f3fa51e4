#include "search/search.h"

#include <arrow/table.h>

#include <functional>
#include <vector>

#include "search/explain.h"
#include "search/scores.h"

namespace lakesift {
namespace {

SearchPlan Plan(SearchRunner& runner, const Queries& queries, const SearchOptions& options) {
  CheckSearchOptions(options);
  const Schema& schema = runner.snapshot().schema();
  return SearchPlan::Make(schema, runner.OpenColumn(ChooseVectorField(schema, options.column)),
                          queries, options);
}

// The queries as the stages take them. For cosine they point into `normalised`, which is filled.
std::vector<const float*> PrepareQueries(const SearchPlan& plan, std::span<const float> values,
                                         std::vector<float>& normalised) {
  if (plan.metric != Metric::kCosine) return SplitVectors(values, plan.dimension);
  normalised.assign(values.begin(), values.end());
  for (std::size_t at = 0; at < normalised.size(); at += plan.dimension)
    Normalize(std::span(normalised).subspan(at, plan.dimension));
  return SplitVectors(normalised, plan.dimension);
}

std::shared_ptr<arrow::Table> FetchResult(SearchRunner& runner, const SearchPlan& plan, bool batch,
                                          std::span<const Candidates> found) {
  auto table = MakeResultTable(plan.selected.fields, batch, ScoreHits(plan, found),
                               std::bind_front(&SearchRunner::Fetch, &runner));
  runner.context().counters.rows_fetched += table->num_rows();
  return table;
}

}  // namespace

std::shared_ptr<arrow::Table> Search(SearchRunner& runner, const Queries& queries,
                                     const SearchOptions& options) {
  const SearchPlan plan = Plan(runner, queries, options);
  std::vector<float> normalised;
  const auto vectors = PrepareQueries(plan, queries.values, normalised);
  const PartResult result = runner.SearchParts(plan, vectors, {SearchGoal::kNeighbours});
  return FetchResult(runner, plan, queries.batch, result.found);
}

Report ExplainSearch(SearchRunner& runner, const Queries& queries, const SearchOptions& options,
                     bool analyze) {
  const TableSnapshot& snapshot = runner.snapshot();
  if (analyze) runner.clock().Start(runner.context());
  const SearchPlan plan = Plan(runner, queries, options);
  std::vector<float> normalised;
  const auto vectors = PrepareQueries(plan, queries.values, normalised);
  runner.clock().End("plan");

  FilterReport expected;
  if (!analyze) {
    const Predicate predicate = PredicateOf(options.where, snapshot.schema());
    if (options.where.predicate)
      expected = PredictFilter(snapshot, predicate, plan.scalar_index_use);
  }
  PartResult result = runner.SearchParts(
      plan, vectors,
      {.goal = analyze ? SearchGoal::kNeighbours : SearchGoal::kReport, .explains = true});

  SearchTrace trace{.query_count = vectors.size(),
                    .report = std::move(result.report),
                    .prepared = runner.prepared_report()};
  if (analyze) {
    const std::int64_t rows = FetchResult(runner, plan, queries.batch, result.found)->num_rows();
    trace.analysis = {runner.clock().stages(), rows};
  } else {
    trace.report.filter = std::move(expected);
  }
  runner.AddExecutorReport(trace);
  return Explain(snapshot, plan, trace, runner.context().counters);
}

}  // namespace lakesift
