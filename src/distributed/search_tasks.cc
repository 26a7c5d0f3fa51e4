#include "distributed/search_tasks.h"

#include <algorithm>
#include <memory>

#include "distributed/column_part.h"
#include "distributed/shared_lookups.h"
#include "search/execution.h"

namespace lakesift {
namespace {

SearchPlan MakePlan(const Assignment& assignment, PlanRequest& request) {
  request.options.select.emplace();
  return SearchPlan::Make(assignment.snapshot, Queries::Batch(request.queries, request.dimension),
                          request.options, assignment.context,
                          ResolveColumnPart(assignment.snapshot, request.column));
}

std::vector<const float*> ListQueries(const PlanRequest& request) {
  std::vector<const float*> queries;
  for (std::size_t at = 0; at < request.queries.size(); at += request.dimension) {
    queries.push_back(&request.queries[at]);
  }
  return queries;
}

void CountRows(const Assignment& assignment, const SearchPlan& plan, RowRange range,
               PartOutcome& outcome) {
  const TableSnapshot& snapshot = assignment.snapshot;
  Context uncounted;
  const auto live = StandingPart::Of(snapshot, range, {}).Evaluate(snapshot, {}, uncounted);
  const auto scope = StandingScope(snapshot, plan, live.get(), uncounted);
  outcome.indexed_rows = scope->indexed_rows;
  outcome.raw_rows = scope->raw.size();
  outcome.deleted_rows = snapshot.stored_rows().CountIn(range) - live->rows.size();
}

}  // namespace

std::string ServeSearch(const Assignment& assignment) {
  const TableSnapshot& snapshot = assignment.snapshot;
  Context& context = assignment.context;
  auto request = FromWire<SearchRequest>(assignment.body);
  const SearchOptions& options = request.plan.options;
  SearchPlan plan = MakePlan(assignment, request.plan);
  if (request.goal == SearchGoal::kCandidates) {
    plan.probes_on_to_k = false;
    plan.distance_limit = kNoLimit;  // Rows below the least score count towards k too.
  }
  const std::vector<const float*> queries = ListQueries(request.plan);
  const bool searches = request.goal != SearchGoal::kStrategy;

  SearchReply reply;
  PartOutcome& outcome = reply.outcome;
  const auto standing = request.rows.Evaluate(snapshot, {}, context);
  std::shared_ptr<const SearchScope> scope;
  if (searches && NeedsEvaluation(options.where)) {
    const RowSet allowed =
        QualifyingRows(snapshot, options.where, standing.get(), ScalarIndexUseOf(options), context,
                       request.explains ? &outcome.filter : nullptr, AnswersIn(assignment));
    scope = std::make_shared<const SearchScope>(
        SearchScope::Make(plan, allowed, queries.size() >= kLargeBatch, context));
  } else {
    scope = StandingScope(snapshot, plan, standing.get(), context);
  }
  context.counters.shards_searched += std::ssize(scope->shards);
  context.counters.shards_skipped += scope->skipped_shards;
  const Strategy strategy = ChooseStrategy(plan, *scope, queries.size(), searches, context);

  if (request.goal == SearchGoal::kNeighbours) {
    for (std::vector<Hit>& hits :
         FindNeighbours(snapshot, {plan, *scope, strategy}, request.plan.queries,
                        outcome.largest_pool, context)) {
      reply.found.push_back({.exact = std::move(hits)});
    }
  } else if (searches) {
    CheckMessage(request.pool >= plan.k, "pool");
    reply.found = RunTask(snapshot, {plan, *scope, strategy, queries, request.pool}, context);
    outcome.largest_pool = request.pool;
  } else {
    reply.found.resize(queries.size());
  }

  outcome.allowed_rows = scope->indexed_rows + scope->raw.size();
  outcome.compressed_shards = scope->compressed_shards;
  for (const CentroidGroup& group : scope->groups) {
    outcome.most_lists = std::max(outcome.most_lists, group.centroids.count);
  }
  outcome.strategy = strategy.kind;
  outcome.reason = strategy.reason;
  if (request.explains) CountRows(assignment, plan, request.rows.range, outcome);
  return ToWire(reply);
}

std::string ServeRefine(const Assignment& assignment) {
  auto request = FromWire<RefineRequest>(assignment.body);
  const SearchPlan plan = MakePlan(assignment, request.plan);
  const std::vector<const float*> queries = ListQueries(request.plan);
  CheckMessage(queries.size() == request.candidates.size(), "number of queries");
  for (const Candidates& found : request.candidates)
    CheckHits(assignment.snapshot, found.estimated);
  const SearchScope compressed{.compressed_shards = 1};
  return ToWire(Refine(assignment.snapshot, {plan, compressed, Strategy(), queries, request.pool},
                       std::move(request.candidates), assignment.context));
}

}  // namespace lakesift
