#include "search/search.h"

#include <arrow/array.h>
#include <arrow/table.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "search/explain.h"
#include "search/pages.h"
#include "search/scores.h"
#include "search/similar_row.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

// One call, from its plan to its result.
class SearchCall final : private RankedRows {
 public:
  SearchCall(SearchRunner& runner, Queries queries, const SearchOptions& given, bool explains)
      : runner_(runner), explains_(explains) {
    CheckSearchOptions(given);
    const Schema& schema = runner.snapshot().schema();
    const Field& field = ChooseVectorField(schema, given.column);
    if (given.similar_to) queries = FindSimilarRow(field, queries, given);
    const SearchOptions& options = own_options_ ? *own_options_ : given;
    plan_ = SearchPlan::Make(schema, runner.OpenColumn(field), queries, options);
    is_batch_ = queries.batch;
    if (plan_.query_filter) conditions_.emplace(*plan_.query_filter, options.query_params.value());
    queries_ = SplitQueries(Normalised(queries.values), plan_.dimension,
                            conditions_ ? &*conditions_ : nullptr);
    if (!excluded_.empty()) queries_.front().filter.excluded = excluded_;
  }

  const SearchPlan& plan() const { return plan_; }
  QueryBatch queries() const { return queries_; }
  // Of the first search, once Run has returned.
  PartReport TakeReport() { return std::move(report_).value(); }

  std::shared_ptr<arrow::Table> Run() {
    auto table = MakeResultTable(plan_.selected.fields, is_batch_, FindResultRows(),
                                 std::bind_front(&SearchRunner::Fetch, &runner_));
    runner_.context().counters.rows_fetched += table->num_rows();
    return table;
  }

 private:
  Queries FindSimilarRow(const Field& field, const Queries& queries, const SearchOptions& given) {
    if (!queries.values.empty()) throw InvalidArgument("give a query or similar_to, not both");
    const RowSet rows =
        AllowedRows(runner_.snapshot(), TakeSimilarTo(own_options_.emplace(given)), nullptr,
                    given.use_indexes ? ScalarIndexUse::kWhenCheaper : ScalarIndexUse::kNever,
                    runner_.context());
    similar_vector_ = OnlyVector(runner_.snapshot(), field, rows, runner_.context());
    if (given.exclude_self) excluded_ = rows.Ids(rows.Bounds());
    return Queries::One(similar_vector_);
  }

  std::span<const float> Normalised(std::span<const float> values) {
    if (plan_.metric != Metric::kCosine) return values;
    normalised_.assign(values.begin(), values.end());
    for (std::size_t at = 0; at < normalised_.size(); at += plan_.dimension)
      Normalize(std::span(normalised_).subspan(at, plan_.dimension));
    return normalised_;
  }

  ScoredLists FindResultRows() {
    PageMemory& memory = memory_.emplace(runner_.snapshot(), plan_, queries_);
    if (plan_.group_field == nullptr)
      return FindPage(plan_, [&](Depth depth) { return Find(queries_, depth); }, memory);
    GroupLists groups = FindPage(
        plan_, [&](Depth depth) { return FindGroups(plan_, queries_, depth, *this); }, memory);
    CompleteGroups(plan_, queries_, groups, *this);
    return Flatten(std::move(groups));
  }

  ScoredLists FindBy(const SearchPlan& plan, QueryBatch queries) {
    const bool reports = explains_ && !report_;
    PartResult result = runner_.SearchParts(plan, queries, {.explains = reports});
    if (result.report.is_provisional) memory_.value().NoteProvisional();
    if (reports) report_ = std::move(result.report);
    return ScoreHits(plan, result.found);
  }

  ScoredLists Find(QueryBatch queries, Depth depth) override {
    const bool is_planned = depth.k == plan_.k && depth.recall == plan_.recall;
    return is_planned ? FindBy(plan_, queries) : FindBy(plan_.With(depth), queries);
  }

  std::vector<Value> KeysOf(std::span<const RowId> rows) override {
    const Field* const field = plan_.group_field.get();
    const arrow::ChunkedArrayVector columns = runner_.Fetch({&field, 1}, rows);
    std::vector<Value> keys;
    keys.reserve(rows.size());
    for (const auto& chunk : columns.front()->chunks()) {
      for (std::int64_t i = 0; i < chunk->length(); ++i)
        keys.push_back(ValueAt(*chunk, i, field->type));
    }
    return keys;
  }

  SearchRunner& runner_;
  bool explains_;
  // With `similar_to`: the options without its parameters, and its row.
  std::optional<SearchOptions> own_options_;
  std::vector<float> similar_vector_;
  std::vector<RowId> excluded_;

  SearchPlan plan_;
  bool is_batch_ = false;
  std::vector<float> normalised_;
  std::optional<RowConditions> conditions_;
  std::vector<SearchQuery> queries_;
  std::optional<PageMemory> memory_;
  std::optional<PartReport> report_;
};

}  // namespace

std::shared_ptr<arrow::Table> Search(SearchRunner& runner, const Queries& queries,
                                     const SearchOptions& options) {
  return SearchCall(runner, queries, options, /*explains=*/false).Run();
}

Report ExplainSearch(SearchRunner& runner, const Queries& queries, const SearchOptions& options,
                     bool analyze) {
  const TableSnapshot& snapshot = runner.snapshot();
  if (analyze) runner.clock().Start(runner.context());
  SearchCall call(runner, queries, options, /*explains=*/true);
  const SearchPlan& plan = call.plan();
  runner.clock().End("plan");

  SearchTrace trace{.query_count = call.queries().size(), .prepared = runner.prepared_report()};
  if (analyze) {
    const std::int64_t rows = call.Run()->num_rows();
    trace.report = call.TakeReport();
    trace.analysis = {runner.clock().stages(), rows};
  } else {
    trace.report =
        runner.SearchParts(plan, call.queries(), {.goal = SearchGoal::kReport, .explains = true})
            .report;
    if (plan.predicate)
      trace.report.filter = PredictFilter(snapshot, *plan.predicate, plan.scalar_index_use);
  }
  runner.AddExecutorReport(trace);
  return Explain(snapshot, plan, trace, runner.context().counters);
}

}  // namespace lakesift
