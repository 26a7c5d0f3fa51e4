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

// Retrieves and refines by sending tasks, which search_tasks.cc serves.
class WorkerRetriever final : public Retriever {
 public:
  WorkerRetriever(Driver& driver, const SearchPlan& plan, const SearchSplit& split, bool explains)
      : driver_(driver), plan_(plan), split_(split), explains_(explains) {}

  // One round of tasks, in which each runs SearchPart. Returns their hits, merged.
  std::vector<Candidates> SearchEachPart(QueryBatch queries, SearchGoal goal, const Round& round) {
    const std::size_t part_count = split_.parts.size();
    std::vector<std::vector<Handoff>> inputs(part_count);
    if (goal != SearchGoal::kReport)
      inputs = AddLookups(driver_, split_.sharing, plan_.options->where, split_.ranges);
    const std::vector<Slice> slices =
        SliceEvenly(queries.size(), split_.tasks_per_part, kFewestQueriesPerTask);
    // Replies are merged as they come, so that the driver holds one at a time.
    std::vector<Candidates> merged(queries.size());
    std::vector<PartReport> reports(part_count);
    for (std::size_t p = 0; p < part_count; ++p) {
      const RowRange range = split_.ranges[p];
      for (std::size_t s = 0; s < slices.size(); ++s) {
        const Slice slice = slices[s];
        const SearchRequest request{
            PlanRequest::Of(plan_, split_.parts[p].column, range, slice.Of(queries)),
            range,
            split_.parts[p].recipe,
            {goal, round, explains_ && s == 0}};
        const auto merge = [&, p, slice](std::string_view body) {
          auto reply = FromWire<PartResult>(body);
          Merge(reply.found, round.pool, slice.Of(std::span(merged)));
          if (slice.begin == 0) reports[p] = std::move(reply.report);
        };
        driver_.Add({.kind = TaskKind::kSearch,
                     .body = ToWire(request),
                     .on_reply = merge,
                     .rows = range,
                     .inputs = inputs[p],
                     .affinity = p * split_.tasks_per_part + s});
      }
    }
    driver_.RunRound();
    report_ = MergeReports(reports);
    return merged;
  }

  std::vector<Candidates> Retrieve(QueryBatch queries, const Round& round) override {
    return SearchEachPart(queries, SearchGoal::kCandidates, round);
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
  void Merge(std::span<const Candidates> reply, std::size_t pool,
             std::span<Candidates> merged) const {
    CheckMessage(reply.size() == merged.size(), "number of queries");
    for (std::size_t q = 0; q < reply.size(); ++q) {
      CheckHits(driver_.snapshot(), reply[q].exact);
      CheckHits(driver_.snapshot(), reply[q].estimated);
      CheckMessage(pool > 0 || reply[q].estimated.empty(), "kind of hit");
      MergeCandidates(reply[q], plan_.k, pool, merged[q]);
    }
  }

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

PartResult RemoteRunner::SearchParts(const SearchPlan& plan, QueryBatch queries,
                                     const PartRequest& request) {
  // A call's later searches keep the parts of its first, and so find them in the workers' caches.
  if (split_.parts.empty()) {
    split_ = SearchSplit::Make(driver_, plan, queries.size(), recipe_);
    clock().End("plan");
  }
  WorkerRetriever workers(driver_, plan, split_, request.explains);
  // If each part meets a recall target, so does their union, and one round of tasks is enough. But
  // `nprobe` widens, and `refine` picks its candidates, by the hits of all parts together.
  const bool needs_merged_hits =
      plan.nprobe || (split_.has_compressed_shards && plan.refine.value_or(0) > 0);
  const bool driver_runs_rounds = request.goal == SearchGoal::kNeighbours && needs_merged_hits &&
                                  split_.parts.size() > 1 && !queries.empty();
  std::vector<Candidates> found = driver_runs_rounds
                                      ? FindNeighbours(plan, queries, workers)
                                      : workers.SearchEachPart(queries, request.goal, {});
  return {std::move(found), workers.report()};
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
