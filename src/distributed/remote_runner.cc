#include "distributed/remote_runner.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "distributed/column_part.h"
#include "distributed/executor_report.h"
#include "distributed/remote_fetch.h"
#include "distributed/search_tasks.h"

namespace lakesift {
namespace {

void MergeReply(const TableSnapshot& snapshot, std::span<const Candidates> reply, std::size_t k,
                std::size_t pool, std::span<Candidates> merged) {
  CheckMessage(reply.size() == merged.size(), "number of queries");
  for (std::size_t q = 0; q < reply.size(); ++q) {
    CheckHits(snapshot, reply[q].exact);
    CheckHits(snapshot, reply[q].estimated);
    CheckMessage(pool > 0 || reply[q].estimated.empty(), "kind of hit");
    MergeCandidates(reply[q], k, pool, merged[q]);
  }
}

// One round of tasks, in which each runs SearchPart. Returns their results, merged.
std::vector<PartResult> SearchEachPart(Driver& driver, const SearchSplit& split,
                                       std::span<const RouteBatch> routes,
                                       const PartRequest& asked) {
  const std::size_t part_count = split.parts.size();
  const std::size_t query_count = routes.front().queries.size();
  std::vector<std::vector<Handoff>> inputs(part_count);
  if (asked.goal != SearchGoal::kReport)
    inputs = AddLookups(driver, split.sharing, routes.front().plan->options->where, split.ranges);
  const std::vector<Slice> slices =
      SliceEvenly(query_count, split.tasks_per_part, kFewestQueriesPerTask);
  // Replies are merged as they come, so that the driver holds one at a time.
  std::vector<PartResult> merged(routes.size(), {std::vector<Candidates>(query_count)});
  std::vector reports(routes.size(), std::vector<PartReport>(part_count));
  for (std::size_t p = 0; p < part_count; ++p) {
    const RowRange range = split.ranges[p];
    for (std::size_t s = 0; s < slices.size(); ++s) {
      const Slice slice = slices[s];
      SearchRequest request{.range = range,
                            .recipe = split.parts[p].recipe,
                            .part = {asked.goal, asked.round, asked.explains && s == 0}};
      for (const auto& [plan, queries] : routes) {
        request.routes.push_back(PlanRequest::Of(*plan, split.parts[p].columns[plan->role.number],
                                                 range, slice.Of(queries)));
      }
      const auto merge = [&, p, slice](std::string_view body) {
        auto reply = FromWire<std::vector<PartResult>>(body);
        CheckMessage(reply.size() == routes.size(), "number of routes");
        for (std::size_t r = 0; r < routes.size(); ++r) {
          MergeReply(driver.snapshot(), reply[r].found, routes[r].plan->k, asked.round.pool,
                     slice.Of(std::span(merged[r].found)));
          if (slice.begin == 0) reports[r][p] = std::move(reply[r].report);
        }
      };
      driver.Add({.kind = TaskKind::kSearch,
                  .body = ToWire(request),
                  .on_reply = merge,
                  .rows = range,
                  .inputs = inputs[p],
                  .affinity = p * split.tasks_per_part + s});
    }
  }
  driver.RunRound();
  for (std::size_t r = 0; r < routes.size(); ++r) merged[r].report = MergeReports(reports[r]);
  return merged;
}

// If each part meets a recall target, so does their union, and one round of tasks is enough. But
// `nprobe` widens, and `refine` picks its candidates, by the hits of all parts together.
bool NeedsMergedHits(const RouteBatch& route) {
  const SearchPlan& plan = *route.plan;
  if (plan.text || route.queries.empty()) return false;
  const auto is_refined = [&](const ShardEntry& shard) {
    return shard.compressed && plan.Uses(shard);
  };
  return plan.nprobe || (plan.refine.value_or(0) > 0 &&
                         std::ranges::any_of(plan.column->shards.entries, is_refined));
}

// Retrieves and refines by sending tasks, which search_tasks.cc serves.
class WorkerRetriever final : public Retriever {
 public:
  WorkerRetriever(Driver& driver, const SearchPlan& plan, const SearchSplit& split, bool explains)
      : driver_(driver), plan_(plan), split_(split), explains_(explains) {}

  std::vector<Candidates> Retrieve(QueryBatch queries, const Round& round) override {
    const RouteBatch route{&plan_, queries};
    PartResult result = std::move(
        SearchEachPart(driver_, split_, {&route, 1}, {SearchGoal::kCandidates, round, explains_})
            .front());
    report_ = std::move(result.report);
    return std::move(result.found);
  }

  std::vector<Neighbours> Refine(QueryBatch queries, std::vector<Candidates> candidates,
                                 std::size_t pool) override {
    if (!NeedsRescoring(plan_, candidates)) {
      return RefineCandidates(driver_.snapshot(), plan_, queries, std::move(candidates), pool,
                              driver_.context());
    }
    std::vector<Neighbours> results(queries.size());
    const std::string column = EncodeColumnPart(*plan_.column, {}, {});
    for (const Slice slice :
         SliceEvenly(queries.size(), driver_.settings().slots, kFewestQueriesPerTask)) {
      RefineRequest request{.plan = PlanRequest::Of(plan_, column, {}, slice.Of(queries)),
                            .pool = pool};
      std::ranges::move(slice.Of(std::span(candidates)), std::back_inserter(request.candidates));
      const auto take = [this, &results, slice](std::string_view body) {
        auto refined = FromWire<std::vector<Neighbours>>(body);
        CheckMessage(refined.size() == slice.size(), "number of queries");
        for (const Neighbours& best : refined) CheckHits(driver_.snapshot(), best.hits);
        std::ranges::move(refined, slice.Of(std::span(results)).begin());
      };
      driver_.Add({.kind = TaskKind::kRefine, .body = ToWire(request), .on_reply = take});
    }
    driver_.RunRound();
    return results;
  }

  Extent extent() const override { return report_.extent; }
  // Of the last round.
  const PartReport& report() const { return report_; }

 private:
  Driver& driver_;
  const SearchPlan& plan_;
  const SearchSplit& split_;
  bool explains_;
  PartReport report_;
};

}  // namespace

RemoteRunner::RemoteRunner(const TableSnapshot& snapshot, const Control& control,
                           FilterRecipe recipe, const FilterReport* prepared, Context& context)
    : SearchRunner(snapshot, prepared, context),
      driver_(snapshot, control, context),
      recipe_(std::move(recipe)) {}

std::shared_ptr<const VectorColumn> RemoteRunner::OpenColumn(const Field& field) {
  return ColumnForDriver(driver_, field);
}

void RemoteRunner::PlanParts(std::span<const RouteBatch> routes) {
  split_ = SearchSplit::Make(driver_, routes, recipe_);
}

std::vector<PartResult> RemoteRunner::SearchParts(std::span<const RouteBatch> routes,
                                                  const PartRequest& request) {
  if (request.goal != SearchGoal::kNeighbours || split_.parts.size() == 1 ||
      std::ranges::none_of(routes, NeedsMergedHits)) {
    return SearchEachPart(driver_, split_, routes, request);
  }
  std::vector<PartResult> results;
  for (const RouteBatch& route : routes) {
    if (NeedsMergedHits(route)) {
      WorkerRetriever workers(driver_, *route.plan, split_, request.explains);
      results.push_back({FindNeighbours(*route.plan, route.queries, workers), workers.report()});
    } else {
      results.push_back(std::move(SearchEachPart(driver_, split_, {&route, 1}, request).front()));
    }
  }
  return results;
}

arrow::ChunkedArrayVector RemoteRunner::Fetch(std::span<const Field* const> fields,
                                              std::span<const RowId> rows) {
  auto columns = TakeColumnsRemotely(driver_, fields, rows);
  clock().End("tasks");  // Explain shows all that follows the plan as one stage.
  return columns;
}

void RemoteRunner::AddExecutorReport(SearchTrace& trace) {
  DescribeExecution(driver_, split_, trace);
}

}  // namespace lakesift
