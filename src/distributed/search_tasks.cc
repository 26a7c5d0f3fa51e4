#include "distributed/search_tasks.h"

#include <algorithm>
#include <deque>

#include "distributed/column_part.h"
#include "distributed/filter_recipe.h"
#include "distributed/shared_lookups.h"
#include "expr/value_set.h"

namespace lakesift {
namespace {

// Whether the values are of the kind that the column's are.
bool Fits(const ValueChoice& choice, const DataType& type) {
  return std::ranges::all_of(choice.values, [&](const Value& value) {
    if (std::holds_alternative<Int128>(value)) {
      constexpr Int128 kBeyondAnyType = Int128{3} << 125;
      const Int128 integer = std::get<Int128>(value);
      return StepOf(type) != 0 && integer > -kBeyondAnyType && integer < kBeyondAnyType;
    }
    return IsNull(value) ||
           (StepOf(type) == 0 && std::holds_alternative<double>(value) == type.is_floating());
  });
}

// A PlanRequest, checked and bound. It points into the request.
struct PlannedQueries {
  PlannedQueries(const TableSnapshot& snapshot, const PlanRequest& request, Context& context) {
    CheckSearchOptions(request.options);
    if (request.column.empty()) {
      plan = SearchPlan::MakeForText(snapshot, request.texts, request.options, context);
      queries = SplitQueries(request.texts);
    } else {
      plan = SearchPlan::Make(snapshot.schema(), DecodeColumnPart(snapshot, request.column),
                              Queries::Batch(request.queries, request.dimension), request.options);
      queries = SplitQueries(request.queries, plan.dimension);
    }
    plan = plan.With(request.depth);
    if (plan.query_filter)
      conditions.emplace(*plan.query_filter, request.options.query_params.value());
    CheckMessage(queries.size() == request.narrowings.size(), "number of queries");
    for (std::size_t q = 0; q < queries.size(); ++q) {
      const auto& [groups, excluded] = request.narrowings[q];
      CheckMessage(!groups || (plan.group_field && Fits(*groups, plan.group_field->type)), "group");
      queries[q].filter = {conditions ? conditions->Of(q) : nullptr, groups ? &*groups : nullptr,
                           excluded};
    }
  }

  SearchPlan plan;
  std::optional<RowConditions> conditions;
  std::vector<SearchQuery> queries;
};

}  // namespace

PlanRequest PlanRequest::Of(const SearchPlan& plan, std::string_view column, RowRange range,
                            QueryBatch queries) {
  PlanRequest request{
      column, *plan.options, {plan.k, plan.recall}, static_cast<std::int64_t>(plan.dimension)};
  request.options.where = NarrowTo(range, plan.options->where);
  if (request.options.query_params) request.options.query_params->clear();
  request.queries.reserve(queries.size() * plan.dimension);
  for (const auto& [vector, filter, text] : queries) {
    if (plan.text) request.texts.emplace_back(text);
    request.queries.insert(request.queries.end(), vector, vector + plan.dimension);
    if (request.options.query_params) {
      const auto row =
          filter.condition != nullptr ? filter.condition->params : std::span<const Parameter>();
      request.options.query_params->emplace_back(row.begin(), row.end());
    }
    request.narrowings.push_back(
        {filter.groups != nullptr ? std::optional(*filter.groups) : std::nullopt,
         {filter.excluded.begin(), filter.excluded.end()}});
  }
  return request;
}

std::string ServeSearch(const WorkerTask& task) {
  const TableSnapshot& snapshot = task.snapshot;
  const auto request = FromWire<SearchRequest>(task.body);
  CheckMessage(!request.routes.empty(), "number of routes");
  std::deque<PlannedQueries> planned;
  std::vector<RouteBatch> routes;
  for (const PlanRequest& route : request.routes) {
    const auto& [plan, conditions, queries] = planned.emplace_back(snapshot, route, task.context);
    CheckMessage(queries.size() == planned.front().queries.size(), "number of queries");
    CheckMessage(
        request.part.goal != SearchGoal::kCandidates ||
            (request.part.round.pool >= plan.likely_k() && request.part.round.pool <= kAllRows),
        "pool");
    routes.push_back({&plan, queries});
  }
  const auto prepared = EvaluateRecipe(snapshot, request.range, request.recipe, {}, task.context);
  const std::vector<IndexAnswer> answers = AnswersIn(task);
  StageClock clock;  // Not started, since a task is timed as a whole.
  return ToWire(SearchPart({snapshot, request.range, prepared.get(), answers}, routes, request.part,
                           clock, task.context));
}

std::string ServeRefine(const WorkerTask& task) {
  const TableSnapshot& snapshot = task.snapshot;
  auto request = FromWire<RefineRequest>(task.body);
  const auto [plan, conditions, queries] = PlannedQueries(snapshot, request.plan, task.context);
  CheckMessage(plan.column != nullptr, "kind of route");
  CheckMessage(queries.size() == request.candidates.size(), "number of queries");
  for (const Candidates& found : request.candidates) CheckHits(snapshot, found.estimated);
  return ToWire(RefineCandidates(snapshot, plan, queries, std::move(request.candidates),
                                 request.pool, task.context));
}

}  // namespace lakesift
