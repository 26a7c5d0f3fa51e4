#include "distributed/search_tasks.h"

#include "distributed/column_part.h"
#include "distributed/filter_recipe.h"
#include "distributed/shared_lookups.h"

namespace lakesift {
namespace {

SearchPlan MakePlan(const TableSnapshot& snapshot, const PlanRequest& request) {
  CheckSearchOptions(request.options);
  return SearchPlan::Make(snapshot.schema(), DecodeColumnPart(snapshot, request.column),
                          Queries::Batch(request.queries, request.dimension), request.options);
}

}  // namespace

std::string ServeSearch(const WorkerTask& task) {
  const TableSnapshot& snapshot = task.snapshot;
  const auto request = FromWire<SearchRequest>(task.body);
  const SearchPlan plan = MakePlan(snapshot, request.plan);
  CheckMessage(request.part.goal != SearchGoal::kCandidates || request.part.round.pool >= plan.k,
               "pool");
  const auto prepared = EvaluateRecipe(snapshot, request.range, request.recipe, {}, task.context);
  const std::vector<IndexAnswer> answers = AnswersIn(task);
  StageClock clock;  // Not started, since a task is timed as a whole.
  return ToWire(SearchPart({snapshot, request.range, prepared.get(), answers}, plan,
                           SplitVectors(request.plan.queries, plan.dimension), request.part, clock,
                           task.context));
}

std::string ServeRefine(const WorkerTask& task) {
  const TableSnapshot& snapshot = task.snapshot;
  auto request = FromWire<RefineRequest>(task.body);
  const SearchPlan plan = MakePlan(snapshot, request.plan);
  const std::vector<const float*> queries = SplitVectors(request.plan.queries, plan.dimension);
  CheckMessage(queries.size() == request.candidates.size(), "number of queries");
  for (const Candidates& found : request.candidates) CheckHits(snapshot, found.estimated);
  return ToWire(RefineCandidates(snapshot, plan, queries, std::move(request.candidates),
                                 request.pool, task.context));
}

}  // namespace lakesift
