#include "search/search.h"

#include <arrow/table.h>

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

// The queries as the stages take them.
class PreparedQueries {
 public:
  PreparedQueries(const SearchPlan& plan, std::span<const float> values) {
    if (plan.metric == Metric::kCosine) {
      normalised_.assign(values.begin(), values.end());
      for (std::size_t at = 0; at < normalised_.size(); at += plan.dimension)
        Normalize(std::span(normalised_).subspan(at, plan.dimension));
      values = normalised_;
    }
    vectors_ = SplitVectors(values, plan.dimension);
  }

  QueryVectors vectors() const { return vectors_; }

 private:
  std::vector<float> normalised_;
  std::vector<const float*> vectors_;
};

}  // namespace

std::shared_ptr<arrow::Table> Search(SearchRunner& runner, const Queries& queries,
                                     const SearchOptions& options) {
  const SearchPlan plan = Plan(runner, queries, options);
  const PreparedQueries prepared(plan, queries.values);
  const PartResult result = runner.SearchParts(plan, prepared.vectors(), {SearchGoal::kNeighbours});
  return runner.Fetch(plan, ScoreHits(plan, result.found));
}

Report ExplainSearch(SearchRunner& runner, const Queries& queries, const SearchOptions& options,
                     bool analyze) {
  const TableSnapshot& snapshot = runner.snapshot();
  if (analyze) runner.clock().Start(runner.context());
  const SearchPlan plan = Plan(runner, queries, options);
  const PreparedQueries prepared(plan, queries.values);
  runner.clock().End("plan");

  FilterReport expected;
  if (!analyze) {
    const Predicate predicate = PredicateOf(options.where, snapshot.schema());
    if (options.where.predicate) expected = PlanFilter(snapshot, predicate, plan.scalar_index_use);
  }
  PartResult result = runner.SearchParts(
      plan, prepared.vectors(),
      {.goal = analyze ? SearchGoal::kNeighbours : SearchGoal::kReport, .explains = true});

  SearchTrace trace{.query_count = prepared.vectors().size(), .report = std::move(result.report)};
  if (analyze) {
    const std::int64_t rows = runner.Fetch(plan, ScoreHits(plan, result.found))->num_rows();
    trace.analysis = {runner.clock().stages(), rows};
  } else {
    trace.report.filter = std::move(expected);
  }
  runner.Complete(trace);
  return Explain(snapshot, plan, trace, runner.context().counters);
}

}  // namespace lakesift
