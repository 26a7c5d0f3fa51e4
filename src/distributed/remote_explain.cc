#include <arrow/table.h>

#include <algorithm>
#include <chrono>

#include "base/text.h"
#include "distributed/remote_search.h"
#include "search/explain.h"

namespace lakesift {
namespace {

using Json = Explanation::Json;

Json ToJson(RowRange rows) { return {rows.begin.value, rows.end.value}; }

std::string ToText(RowRange rows) {
  if (rows.empty()) return "no rows";
  return fmt::format("rows {} to {}", WithCommas(rows.begin.value), WithCommas(rows.end.value - 1));
}

Json ToJson(const Work& work) {
  Json json = {{"host", work.host},
               {"pid", work.pid},
               {"threads", work.threads},
               {"ms", work.millis},
               {"columns", work.columns}};
  for (std::size_t i = 0; i < kCounters.size(); ++i) json[kCounters.at(i).first] = work.counters[i];
  return json;
}

// Each part has a strategy of its own; the report shows that of the one with the most rows to
// score.
void TraceParts(const RemoteSearch& search, SearchTrace& trace) {
  SearchScope scope;
  std::int64_t most = -1;
  for (const RemoteSearch::Part& part : search.parts()) {
    const PartOutcome& outcome = part.outcome;
    MergeReport(outcome.filter, trace.filter);
    scope.indexed_rows += outcome.allowed_rows;
    scope.compressed_shards += outcome.compressed_shards;
    trace.largest_pool = std::max(trace.largest_pool, outcome.largest_pool);
    if (outcome.allowed_rows <= most) continue;
    most = outcome.allowed_rows;
    trace.strategy = {.kind = outcome.strategy, .reason = outcome.reason};
  }
  trace.scope = std::make_shared<const SearchScope>(std::move(scope));
}

void AddCoverage(const RemoteSearch& search, Explanation& explanation) {
  PartOutcome all;
  for (const RemoteSearch::Part& part : search.parts()) {
    all.indexed_rows += part.outcome.indexed_rows;
    all.raw_rows += part.outcome.raw_rows;
    all.deleted_rows += part.outcome.deleted_rows;
  }
  explanation.AddCoverage(all.indexed_rows, all.raw_rows, all.deleted_rows);
}

Json AddParts(const RemoteSearch& search, std::int64_t slots, Explanation& explanation) {
  explanation.Line("Tasks", fmt::format("{} on workers, at most {} at once",
                                        search.parts().size() * search.tasks_per_part(), slots));
  Json parts = Json::array();
  for (const RemoteSearch::Part& part : search.parts()) {
    parts.push_back({{"rows", ToJson(part.rows.range)},
                     {"shards", part.shard_count},
                     {"tasks", search.tasks_per_part()}});
    explanation.Line(
        "", fmt::format("  {}, with {} shards{}", ToText(part.rows.range), part.shard_count,
                        search.tasks_per_part() > 1
                            ? fmt::format(", in {} slices of the queries", search.tasks_per_part())
                            : ""));
  }
  return parts;
}

Json AddSharing(const Driver& driver, const RemoteSearch& search, Explanation& explanation) {
  Json indexes = Json::array();
  for (const IndexSharing& index : search.sharing()) {
    const char* reason = index.shared ? "that saves more than the extra hop costs"
                                      : "that is cheaper than the extra hop";
    if (driver.settings().share_indexes) reason = "share_indexes was given";
    explanation.Line(
        indexes.empty() ? "Indexes" : "",
        fmt::format("the {} of {} over {}, which {} tasks need: {}, because {}", index.kind,
                    index.field->name, ToText(index.rows), index.tasks,
                    index.shared ? "evaluated once and shared" : "evaluated in place", reason));
    indexes.push_back({{"column", index.field->name},
                       {"kind", index.kind},
                       {"rows", ToJson(index.rows)},
                       {"tasks", index.tasks},
                       {"shared", index.shared},
                       {"reason", reason}});
  }
  return indexes;
}

Json AddTasks(const Driver& driver, Explanation& explanation) {
  Json tasks = Json::array();
  for (const TaskRecord& task : driver.records()) {
    const Work& work = task.work;
    explanation.Line(tasks.empty() ? "Workers" : "",
                     fmt::format("{}{}: {:.3f} ms in process {} on {}", NameOf(task.kind),
                                 task.rows ? " of " + ToText(*task.rows) : "", work.millis,
                                 work.pid, work.host));
    Json json = {{"kind", NameOf(task.kind)}, {"rows", task.rows ? ToJson(*task.rows) : Json()}};
    json.update(ToJson(work));
    tasks.push_back(std::move(json));
  }
  return tasks;
}

}  // namespace

Report ExplainRemoteSearch(Driver& driver, const Queries& queries, const SearchOptions& options,
                           const StandingFilter& filter, const PreparedFilter* prepared,
                           bool analyze) {
  using Clock = std::chrono::steady_clock;
  Context& context = driver.context();
  context.TrackColumns();
  const Clock::time_point start = Clock::now();
  RemoteSearch search(driver, queries, options, filter, /*explains=*/true);
  const Clock::time_point planned = Clock::now();
  const std::int64_t planning_bytes = context.counters.bytes_read.value();
  SearchTrace trace{.plan = search.plan()};
  std::int64_t rows_returned = 0;
  if (analyze) {
    rows_returned = search.Run()->num_rows();
  } else {
    search.AskStrategies();
    if (options.where.predicate) {
      trace.filter = PlanFilter(driver.snapshot(), search.predicate(), ScalarIndexUseOf(options));
    }
  }
  const Clock::time_point end = Clock::now();
  TraceParts(search, trace);

  Explanation explanation(driver.snapshot(), trace);
  explanation.AddSearch(search.query_count());
  explanation.AddFilter(options.where, prepared);
  AddCoverage(search, explanation);
  explanation.AddStrategy(analyze || !NeedsEvaluation(options.where));
  Json json = {{"concurrency", driver.settings().slots}};
  json["parts"] = AddParts(search, driver.settings().slots, explanation);
  json["scalar_indexes"] = AddSharing(driver, search, explanation);
  if (analyze) {
    json["driver"] =
        ToJson(Work::Of(context, std::chrono::duration<double, std::milli>(end - start).count()));
    for (const TaskRecord& task : driver.records()) {
      for (std::size_t i = 0; i < kCounters.size(); ++i) {
        context.counters.*kCounters.at(i).second += task.work.counters[i];
      }
    }
    trace.stages = {{"plan", planned - start, planning_bytes},
                    {"tasks", end - planned, context.counters.bytes_read.value() - planning_bytes}};
    explanation.AddAnalysis(context.counters, rows_returned);
    json["tasks"] = AddTasks(driver, explanation);
  }
  explanation.Set("executor", std::move(json));
  return explanation.Finish();
}

}  // namespace lakesift
