#include "distributed/executor_report.h"

#include <chrono>
#include <utility>

#include "base/text.h"

namespace lakesift {
namespace {

using Json = nlohmann::ordered_json;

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

Json DescribeParts(const SearchSplit& split, std::int64_t slots, ExecutorReport::Lines& lines) {
  const std::size_t tasks = split.tasks_per_part;
  lines.emplace_back(
      "Tasks", fmt::format("{} on workers, at most {} at once", split.parts.size() * tasks, slots));
  Json parts = Json::array();
  for (std::size_t i = 0; i < split.parts.size(); ++i) {
    const std::size_t shards = split.parts[i].shard_count;
    parts.push_back({{"rows", ToJson(split.ranges[i])}, {"shards", shards}, {"tasks", tasks}});
    lines.emplace_back(
        "", fmt::format("  {}, with {} shards{}", ToText(split.ranges[i]), shards,
                        tasks > 1 ? fmt::format(", in {} slices of the queries", tasks) : ""));
  }
  return parts;
}

Json DescribeSharing(const SearchSplit& split, bool forced, ExecutorReport::Lines& lines) {
  Json indexes = Json::array();
  for (const IndexSharing& index : split.sharing) {
    const char* reason = index.shared ? "that saves more than the extra hop costs"
                                      : "that is cheaper than the extra hop";
    if (forced) reason = "share_indexes was given";
    lines.emplace_back(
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

Json DescribeTasks(const Driver& driver, ExecutorReport::Lines& lines) {
  Json tasks = Json::array();
  for (const TaskRecord& task : driver.records()) {
    const Work& work = task.work;
    lines.emplace_back(tasks.empty() ? "Workers" : "",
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

ExecutorReport DescribeSplit(const Driver& driver, const SearchSplit& split) {
  const ExecutorSettings& settings = driver.settings();
  ExecutorReport report;
  report.json["concurrency"] = settings.slots;
  report.json["parts"] = DescribeParts(split, settings.slots, report.plan);
  report.json["scalar_indexes"] =
      DescribeSharing(split, settings.share_indexes.has_value(), report.plan);
  return report;
}

void AddTaskCosts(const Driver& driver, std::span<StageCost> stages, ExecutorReport& report) {
  Counters& counters = driver.context().counters;
  // Columns are reported by process, not by stage.
  std::chrono::duration<double, std::milli> time{};
  std::set<std::string> columns;
  for (StageCost& stage : stages) {
    time += stage.time;
    columns.merge(std::exchange(stage.columns, {}));
  }
  report.json["driver"] = ToJson(Work::Of(counters, columns, time.count()));
  report.json["tasks"] = DescribeTasks(driver, report.analysis);

  const std::int64_t own_bytes = counters.bytes_read.value();
  for (const TaskRecord& task : driver.records()) {
    for (std::size_t i = 0; i < kCounters.size(); ++i)
      counters.*kCounters.at(i).second += task.work.counters[i];
  }
  stages.back().bytes_read += counters.bytes_read.value() - own_bytes;
}

}  // namespace lakesift
