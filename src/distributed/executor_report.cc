#include "distributed/executor_report.h"

#include <chrono>
#include <utility>

#include "base/text.h"

namespace lakesift {
namespace {

Json ToJson(RowRange rows) { return {rows.begin.value, rows.end.value}; }

std::string ToText(RowRange rows) {
  if (rows.empty()) return "no rows";
  return fmt::format("rows {} to {}", WithCommas(rows.begin.value), WithCommas(rows.end.value - 1));
}

Json ToJson(const ProcessCost& cost) {
  Json json = {{"host", cost.host},
               {"pid", cost.pid},
               {"threads", cost.threads},
               {"ms", cost.millis},
               {"columns", cost.columns}};
  for (std::size_t i = 0; i < kCounters.size(); ++i) json[kCounters.at(i).first] = cost.counters[i];
  return json;
}

Json DescribeParts(const SearchSplit& split, std::int64_t slots, std::string& text) {
  const std::size_t tasks = split.tasks_per_part;
  text += ReportLine(
      "Tasks", fmt::format("{} on workers, at most {} at once", split.parts.size() * tasks, slots));
  Json parts = Json::array();
  for (std::size_t i = 0; i < split.parts.size(); ++i) {
    const std::size_t shards = split.parts[i].shard_count;
    parts.push_back({{"rows", ToJson(split.ranges[i])}, {"shards", shards}, {"tasks", tasks}});
    text += ReportLine(
        "", fmt::format("  {}, with {} shards{}", ToText(split.ranges[i]), shards,
                        tasks > 1 ? fmt::format(", in {} slices of the queries", tasks) : ""));
  }
  return parts;
}

Json DescribeSharing(const SearchSplit& split, bool forced, std::string& text) {
  Json indexes = Json::array();
  for (const IndexSharing& index : split.sharing) {
    const char* reason = index.shared ? "that saves more than the extra hop costs"
                                      : "that is cheaper than the extra hop";
    if (forced) reason = "share_indexes was given";
    text += ReportLine(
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

Json DescribeTasks(const Driver& driver, std::string& text) {
  Json tasks = Json::array();
  for (const TaskRecord& task : driver.records()) {
    const ProcessCost& cost = task.cost;
    text += ReportLine(tasks.empty() ? "Workers" : "",
                       fmt::format("{}{}: {:.3f} ms in process {} on {}", NameOf(task.kind),
                                   task.rows ? " of " + ToText(*task.rows) : "", cost.millis,
                                   cost.pid, cost.host));
    Json json = {{"kind", NameOf(task.kind)}, {"rows", task.rows ? ToJson(*task.rows) : Json()}};
    json.update(ToJson(cost));
    tasks.push_back(std::move(json));
  }
  return tasks;
}

}  // namespace

void DescribeExecution(const Driver& driver, const SearchSplit& split, SearchTrace& trace) {
  const ExecutorSettings& settings = driver.settings();
  ExecutorReport& report = trace.executor.emplace();
  report.json["concurrency"] = settings.slots;
  report.json["parts"] = DescribeParts(split, settings.slots, report.plan);
  report.json["scalar_indexes"] =
      DescribeSharing(split, settings.share_indexes.has_value(), report.plan);
  if (!trace.analysis) return;

  Counters& counters = driver.context().counters;
  // Columns are reported by process, not by stage.
  std::chrono::duration<double, std::milli> time{};
  std::set<std::string> columns;
  for (StageCost& stage : trace.analysis->stages) {
    time += stage.time;
    columns.merge(std::exchange(stage.columns, {}));
  }
  report.json["driver"] = ToJson(ProcessCost::Of(counters, columns, time.count()));
  report.json["tasks"] = DescribeTasks(driver, report.analysis);

  const std::int64_t own_bytes = counters.bytes_read.value();
  for (const TaskRecord& task : driver.records()) {
    for (std::size_t i = 0; i < kCounters.size(); ++i)
      counters.*kCounters.at(i).second += task.cost.counters[i];
  }
  trace.analysis->stages.back().bytes_read += counters.bytes_read.value() - own_bytes;
}

}  // namespace lakesift
