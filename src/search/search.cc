#include "search/search.h"

#include <arrow/array.h>
#include <arrow/table.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "search/explain.h"
#include "search/fusion.h"
#include "search/pages.h"
#include "search/routes.h"
#include "search/scores.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

// The number, among all routes, of the one whose score or distance a column shows.
std::size_t RouteOf(const RouteColumn& column, std::span<const RouteBatch> routes) {
  std::size_t of_kind = 0;
  for (std::size_t number = 0; number < routes.size(); ++number) {
    const bool is_text = routes[number].plan->text != nullptr;
    if (is_text == column.is_text && ++of_kind == column.ordinal) return number;
  }
  throw InvalidArgument("select names {}, but the search has {} route of {}", column.name,
                        of_kind == 0 ? "no" : "no such", column.is_text ? "text" : "vectors");
}

// One call, from its plan to its result.
class SearchCall {
 public:
  SearchCall(SearchRunner& runner, const Queries& queries, const SearchOptions& options,
             bool explains)
      : runner_(runner),
        options_(options),
        call_routes_(runner, queries, options),
        routes_(call_routes_.all()),
        first_(*routes_.front().plan),
        reports_(explains ? routes_.size() : 0) {
    for (const RouteColumn& column : first_.selected.of_routes) RouteOf(column, routes_);
    if (call_routes_.is_fused()) {
      std::vector<double> weights;
      for (const RouteBatch& route : routes_) weights.push_back(route.plan->role.weight);
      fuser_.emplace(options.fusion, std::move(weights), options.min_score);
    }
    runner.PlanParts(routes_);
  }

  std::shared_ptr<arrow::Table> Run() {
    const RouteValue value_of = [&](const RouteColumn& column, const ScoredRow& row) {
      return fuser_ ? fuser_->InRoute(row, RouteOf(column, routes_)) : &row;
    };
    auto table = MakeResultTable(first_.selected, {call_routes_.is_batch(), fuser_.has_value()},
                                 FindResultRows(), std::bind_front(&SearchRunner::Fetch, &runner_),
                                 value_of);
    runner_.context().counters.rows_fetched += table->num_rows();
    return table;
  }

  // Asks each route how it would search, in place of Run.
  void Predict() {
    SearchRoutes({first_.k, first_.recall}, SearchGoal::kReport);
    if (first_.predicate) {
      reports_.front().value().filter =
          PredictFilter(runner_.snapshot(), *first_.predicate, first_.scalar_index_use);
    }
  }

  // With the report of each route's first search.
  SearchTrace TakeTrace() {
    SearchTrace trace{.options = &options_,
                      .is_fused = fuser_.has_value(),
                      .query_count = routes_.front().queries.size(),
                      .prepared = runner_.prepared_report()};
    for (std::size_t number = 0; number < routes_.size(); ++number)
      trace.routes.push_back({routes_[number].plan, std::move(reports_[number]).value()});
    return trace;
  }

 private:
  // One route's rows, for making groups of.
  class RouteRows final : public RankedRows {
   public:
    RouteRows(SearchCall& call, const SearchPlan& plan) : call_(call), plan_(plan) {}

    ScoredLists Find(QueryBatch queries, Depth depth) override {
      const SearchPlan plan = plan_.With(depth);
      const RouteBatch route{&plan, queries};
      return std::move(call_.SearchAsPlanned({&route, 1}, SearchGoal::kNeighbours).front());
    }
    std::vector<Value> KeysOf(std::span<const RowId> rows) override { return call_.KeysOf(rows); }

   private:
    SearchCall& call_;
    const SearchPlan& plan_;
  };

  ScoredLists FindResultRows() {
    const Paging paging{.first = {first_.k, options_.recall.value_or(kDefaultRecall)},
                        .offset = first_.offset,
                        .has_one_order = first_.exact && !fuser_};
    PageMemory& memory = memory_.emplace(runner_.snapshot(), routes_, options_.fusion);
    if (first_.group_field == nullptr)
      return FindPage(paging, [&](Depth depth) { return FindRows(depth); }, memory);
    if (fuser_)
      return Flatten(FindPage(paging, [&](Depth depth) { return FindFusedGroups(depth); }, memory));
    const QueryBatch queries = routes_.front().queries;
    RouteRows rows(*this, first_);
    GroupLists groups = FindPage(
        paging, [&](Depth depth) { return FindGroups(first_, queries, depth, rows); }, memory);
    CompleteGroups(first_, queries, groups, rows);
    return Flatten(std::move(groups));
  }

  ScoredLists FindRows(Depth depth) {
    std::vector<ScoredLists> by_route = SearchRoutes(depth, SearchGoal::kNeighbours);
    return fuser_ ? fuser_->Fuse(by_route, depth.k) : std::move(by_route.front());
  }

  GroupLists FindFusedGroups(Depth depth) {
    std::vector<GroupLists> by_route;
    for (const auto& [plan, queries] : routes_) {
      RouteRows rows(*this, *plan);
      by_route.push_back(FindGroups(*plan, queries, plan->role.Limit(depth), rows));
      CompleteGroups(*plan, queries, by_route.back(), rows);
    }
    return fuser_.value().Fuse(by_route, depth.k, first_.group_size);
  }

  std::vector<ScoredLists> SearchRoutes(Depth depth, SearchGoal goal) {
    const auto is_planned = [&](const RouteBatch& route) {
      return route.plan->role.Limit(depth) == Depth{route.plan->k, route.plan->recall};
    };
    if (std::ranges::all_of(routes_, is_planned)) return SearchAsPlanned(routes_, goal);
    std::vector<SearchPlan> plans;
    plans.reserve(routes_.size());
    std::vector<RouteBatch> deeper;
    for (const auto& [plan, queries] : routes_)
      deeper.push_back({&plans.emplace_back(plan->With(plan->role.Limit(depth))), queries});
    return SearchAsPlanned(deeper, goal);
  }

  std::vector<ScoredLists> SearchAsPlanned(std::span<const RouteBatch> routes, SearchGoal goal) {
    const bool reports = !reports_.empty() && !reports_[routes.front().plan->role.number];
    std::vector<PartResult> results =
        runner_.SearchParts(routes, {.goal = goal, .explains = reports});
    std::vector<ScoredLists> lists;
    for (std::size_t i = 0; i < routes.size(); ++i) {
      const SearchPlan& plan = *routes[i].plan;
      if (memory_ && results[i].report.is_provisional) memory_->NoteProvisional();
      if (reports) reports_[plan.role.number] = std::move(results[i].report);
      lists.push_back(ScoreHits(plan, results[i].found));
    }
    return lists;
  }

  std::vector<Value> KeysOf(std::span<const RowId> rows) {
    const Field* const field = first_.group_field.get();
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
  const SearchOptions& options_;
  CallRoutes call_routes_;
  std::span<const RouteBatch> routes_;
  const SearchPlan& first_;  // For what all routes share.
  std::optional<RouteFuser> fuser_;
  std::optional<PageMemory> memory_;
  std::vector<std::optional<PartReport>> reports_;  // One for each route, if the call explains.
};

}  // namespace

std::shared_ptr<arrow::Table> Search(SearchRunner& runner, const Queries& queries,
                                     const SearchOptions& options) {
  return SearchCall(runner, queries, options, /*explains=*/false).Run();
}

Report ExplainSearch(SearchRunner& runner, const Queries& queries, const SearchOptions& options,
                     bool analyze) {
  if (analyze) runner.clock().Start(runner.context());
  SearchCall call(runner, queries, options, /*explains=*/true);
  runner.clock().End("plan");

  std::optional<SearchTrace::Analysis> analysis;
  if (analyze) {
    const std::int64_t rows = call.Run()->num_rows();
    analysis = {runner.clock().stages(), rows};
  } else {
    call.Predict();
  }
  SearchTrace trace = call.TakeTrace();
  trace.analysis = std::move(analysis);
  runner.AddExecutorReport(trace);
  return Explain(runner.snapshot(), trace, runner.context().counters);
}

}  // namespace lakesift
