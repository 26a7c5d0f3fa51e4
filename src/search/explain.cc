#include "search/explain.h"

#include <fmt/ranges.h>

#include <map>

#include "base/text.h"
#include "lakesift/printable.h"

namespace lakesift {
namespace {

double Millis(const StageCost& stage) {
  return std::chrono::duration<double, std::milli>(stage.time).count();
}

// Writes the text and the JSON side by side.
class Explanation {
 public:
  Explanation(const TableSnapshot& snapshot, const SearchPlan& plan, const SearchTrace& trace)
      : snapshot_(snapshot), plan_(plan), trace_(trace) {}

  Report Build(const Counters& counters) {
    AddSearch();
    AddFilter();
    AddCoverage();
    AddStrategy();
    if (trace_.executor) text_ += trace_.executor->plan;
    if (trace_.analysis) AddAnalysis(*trace_.analysis, counters);
    if (trace_.executor) {
      text_ += trace_.executor->analysis;
      json_["executor"] = trace_.executor->json;
    }
    return {text_, json_.dump(-1, ' ', false, Json::error_handler_t::replace)};
  }

 private:
  void AddSearch() {
    const std::size_t queries = trace_.query_count;
    const auto id = snapshot_.id();
    const SearchOptions& options = *plan_.options;
    json_["path"] = snapshot_.location().path;
    json_["snapshot_id"] = id ? Json(*id) : Json();
    json_["column"] = plan_.column->field.name;
    json_["metric"] = MetricName(plan_.metric);
    json_["k"] = options.unlimited ? Json() : Json(plan_.k);
    json_["queries"] = queries;
    Line("Table", snapshot_.location().path);
    Line("Snapshot", id ? fmt::to_string(*id) : "none: the table is empty");
    Line("Search", fmt::format("{} by {} in column {}, for {} {}",
                               options.unlimited ? "all that are near"
                                                 : fmt::format("the {} nearest", plan_.k),
                               MetricName(plan_.metric), plan_.column->field.name, queries,
                               queries == 1 ? "query" : "queries"));
    if (options.similar_to) {
      json_["similar_to"] = {{"sql", *options.similar_to}, {"excluded", options.exclude_self}};
      Line("", fmt::format("  like the row where {}{}", *options.similar_to,
                           options.exclude_self ? ", which is left out" : ""));
    }
    if (options.min_score) {
      json_["min_score"] = *options.min_score;
      Line("", fmt::format("  with a score of at least {}", *options.min_score));
    }
    if (plan_.group_field) {
      json_["group_by"] = {{"column", plan_.group_field->name}, {"size", plan_.group_size}};
      Line("", fmt::format("  as groups by {}, each of up to {} {}", plan_.group_field->name,
                           plan_.group_size, plan_.group_size == 1 ? "row" : "rows"));
    }
    if (plan_.offset > 0) {
      json_["offset"] = plan_.offset;
      Line("", fmt::format("  after the first {}", WithCommas(options.offset)));
    }
  }

  // The conjuncts that take `query_params`.
  Json DescribeQueryFilters(bool is_first) {
    const std::string sql = plan_.query_filter->row_sql();
    const FilterReport& report = trace_.report.own_filters;
    const ConjunctReport how = report.conjuncts.empty() ? ConjunctReport() : report.conjuncts[0];
    const std::int64_t cohorts = trace_.report.cohorts;
    std::string text = "  with each query's own values";
    if (!how.methods.empty()) text += fmt::format(", by {}", fmt::join(how.methods, ", "));
    if (trace_.analysis)
      text += fmt::format("; {} allow-list{}", WithCommas(cohorts), cohorts == 1 ? "" : "s");
    Line(is_first ? "Filter" : "  and", sql);
    Line("", text);
    set_aside_.insert(set_aside_.end(), report.indexes_set_aside.begin(),
                      report.indexes_set_aside.end());
    return {{"sql", sql},           {"methods", how.methods},
            {"reason", how.reason}, {"prepared", false},
            {"per_query", true},    {"allow_lists", trace_.analysis ? Json(cohorts) : Json()}};
  }

  void AddFilter() {
    const Where& where = plan_.options->where;
    const FilterReport* prepared = trace_.prepared;
    Json conjuncts = Json::array();
    const auto add = [&](const FilterReport& report, bool is_prepared) {
      for (const ConjunctReport& conjunct : report.conjuncts) {
        Line(conjuncts.empty() ? "Filter" : "  and", conjunct.sql);
        Line("", fmt::format("  {}{}{}{}", is_prepared ? "prepared: " : "",
                             conjunct.methods.empty()
                                 ? "no row is left to test"
                                 : fmt::format("by {}", fmt::join(conjunct.methods, ", then ")),
                             conjunct.reason.empty() ? "" : "; ", conjunct.reason));
        conjuncts.push_back({{"sql", conjunct.sql},
                             {"methods", conjunct.methods},
                             {"reason", conjunct.reason},
                             {"prepared", is_prepared}});
      }
      set_aside_.insert(set_aside_.end(), report.indexes_set_aside.begin(),
                        report.indexes_set_aside.end());
    };
    if (prepared != nullptr) add(*prepared, true);
    add(trace_.report.filter, false);
    if (plan_.query_filter) {
      conjuncts.push_back(DescribeQueryFilters(conjuncts.empty()));
      for (const Predicate& conjunct : ConjunctsOf(plan_.query_filter->shared_expressions())) {
        add({{{ToSql(conjunct),
               {"expression"},
               "once, on the rows that the queries' equalities leave"}}},
            false);
      }
    }
    if (where.row_ids)
      Line(conjuncts.empty() ? "Filter" : "  and",
           fmt::format("one of {} row ids", WithCommas(std::ssize(*where.row_ids))));
    if (conjuncts.empty() && !where.row_ids)
      Line("Filter", prepared != nullptr ? "prepared" : "none");
    json_["filter"] = {{"conjuncts", std::move(conjuncts)},
                       {"prepared", prepared != nullptr},
                       {"row_ids", where.row_ids ? Json(where.row_ids->size()) : Json()}};
  }

  void AddCoverage() {
    const auto [indexed, raw, deleted] = trace_.report.coverage;
    const std::int64_t live = snapshot_.stored_rows().size() - deleted;
    const std::int64_t left_out = live - indexed - raw;
    json_["rows"] = {{"live", live},
                     {"indexed", indexed},
                     {"raw", raw},
                     {"left_out", left_out},
                     {"deleted", deleted}};
    Line("Rows", fmt::format("{} indexed, {} raw, {} deleted{}", WithCommas(indexed),
                             WithCommas(raw), WithCommas(deleted),
                             left_out > 0 ? fmt::format(", {} left out by indexed_only",
                                                        WithCommas(left_out))
                                          : ""));
    std::map<std::string, int> kinds;
    for (const ShardEntry& shard : plan_.column->shards.entries) {
      if (plan_.Uses(shard)) ++kinds[shard.kind];
    }
    json_["shards"] = kinds;
    std::vector<std::string> parts;
    for (const auto& [kind, count] : kinds) parts.push_back(fmt::format("{} {}", count, kind));
    Line("Shards", parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", ")));

    set_aside_.insert(set_aside_.end(), plan_.column->set_aside.begin(),
                      plan_.column->set_aside.end());
    json_["indexes_set_aside"] = set_aside_;
    for (std::size_t i = 0; i < set_aside_.size(); ++i)
      Line(i == 0 ? "Set aside" : "", set_aside_[i]);
  }

  void AddStrategy() {
    StrategyReport strategy = trace_.report.strategy;
    const bool compressed = trace_.report.gives_estimates;
    if (strategy.name.empty()) {  // Every allowed row is scored.
      strategy.name = compressed ? "every_list" : "exact";
      strategy.action =
          compressed ? "estimate every allowed row" : "score every allowed row exactly";
    }
    // Unless the filter has run, it is not known how many rows pass.
    const bool settled = trace_.analysis || !strategy.needs_many_rows ||
                         (!plan_.has_shared_filter && plan_.query_filter == nullptr);
    json_["strategy"] = {
        {"name", strategy.name}, {"reason", strategy.reason}, {"settled", settled}};
    Line("Strategy", strategy.action);
    Line("", fmt::format("  because {}", strategy.reason));
    if (!settled) Line("", "  or score every allowed row, if few pass the filter");
    if (!compressed) return;
    const std::size_t pool = std::max(trace_.report.largest_pool, FirstPool(plan_));
    json_["refine"] = {{"factor", plan_.refine ? Json(*plan_.refine) : Json()},
                       {"candidates", plan_.refine == 0 ? 0 : pool}};
    Line("Refine",
         plan_.refine == 0
             ? "none: scores are the index's estimates"
             : fmt::format("rescore the best {} candidates from the table{}", pool,
                           plan_.refine ? "" : ", or more where their errors call for it"));
  }

  void AddAnalysis(const SearchTrace::Analysis& analysis, const Counters& counters) {
    const std::int64_t allowed = trace_.report.extent.allowed_rows;
    const auto shown = [](const Counter& counter) { return WithCommas(counter.value()); };
    text_ += '\n';
    Line("Allowed",
         fmt::format("{} rows; {} values and {} scalar index files checked", WithCommas(allowed),
                     shown(counters.filter_rows_checked), shown(counters.scalar_index_files)));
    Line("Probed",
         fmt::format("{} lists of {} shards; {} shards skipped", shown(counters.lists_probed),
                     shown(counters.shards_searched), shown(counters.shards_skipped)));
    Line("Scored",
         fmt::format("{} indexed rows, {} raw, {} refined", shown(counters.index_rows_scored),
                     shown(counters.raw_rows_scored), shown(counters.rows_refined)));
    Line("Returned", fmt::format("{} rows", WithCommas(analysis.rows_returned)));
    Line("Read", fmt::format("{} in {} requests", HumanBytes(counters.bytes_read.value()),
                             shown(counters.read_requests)));

    Json stages = Json::object();
    double total = 0;
    for (const StageCost& stage : analysis.stages) total += Millis(stage);
    Line("Time", fmt::format("{:.3f} ms", total));
    for (const StageCost& stage : analysis.stages) {
      stages[stage.name] = {
          {"ms", Millis(stage)}, {"bytes_read", stage.bytes_read}, {"columns", stage.columns}};
      Line(fmt::format("  {}", stage.name),
           fmt::format("{:.3f} ms{}{}{}", Millis(stage),
                       stage.bytes_read > 0 ? ", " + HumanBytes(stage.bytes_read) : "",
                       stage.columns.empty() ? "" : ", columns ", fmt::join(stage.columns, ", ")));
    }
    json_["analysis"] = {{"rows_allowed", allowed},
                         {"rows_returned", analysis.rows_returned},
                         {"filter_evaluations", counters.filter_evaluations.value()},
                         {"filter_rows_checked", counters.filter_rows_checked.value()},
                         {"scalar_index_files", counters.scalar_index_files.value()},
                         {"shards_searched", counters.shards_searched.value()},
                         {"shards_skipped", counters.shards_skipped.value()},
                         {"lists_probed", counters.lists_probed.value()},
                         {"index_rows_scored", counters.index_rows_scored.value()},
                         {"raw_rows_scored", counters.raw_rows_scored.value()},
                         {"rows_refined", counters.rows_refined.value()},
                         {"bytes_read", counters.bytes_read.value()},
                         {"read_requests", counters.read_requests.value()},
                         {"ms", total},
                         {"stages", std::move(stages)}};
  }

  void Line(std::string_view label, std::string_view value) { text_ += ReportLine(label, value); }

  const TableSnapshot& snapshot_;
  const SearchPlan& plan_;
  const SearchTrace& trace_;
  std::vector<std::string> set_aside_;
  std::string text_;
  Json json_;
};

}  // namespace

std::string ReportLine(std::string_view label, std::string_view value) {
  return fmt::format("{:<11}{}\n", label, EscapeControls(value));
}

Report Explain(const TableSnapshot& snapshot, const SearchPlan& plan, const SearchTrace& trace,
               const Counters& counters) {
  return Explanation(snapshot, plan, trace).Build(counters);
}

}  // namespace lakesift
