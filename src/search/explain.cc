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

const std::string& ColumnName(const SearchPlan& plan) {
  return plan.text ? plan.text->field.name : plan.column->field.name;
}

std::string_view ScoringName(const SearchPlan& plan) {
  return plan.text ? "bm25" : MetricName(plan.metric);
}

std::string WhatIsFound(const SearchPlan& plan, std::size_t k) {
  const std::string rows = plan.options->unlimited
                               ? (plan.text ? "all that match" : "all that are near")
                               : fmt::format("the {} {}", k, plan.text ? "best" : "nearest");
  return fmt::format("{} by {} in column {}", rows, ScoringName(plan), ColumnName(plan));
}

// Writes the text and the JSON side by side.
class Explanation {
 public:
  Explanation(const TableSnapshot& snapshot, const SearchTrace& trace)
      : snapshot_(snapshot),
        plan_(*trace.routes.front().plan),
        report_(trace.routes.front().report),
        trace_(trace) {}

  Report Build(const Counters& counters) {
    AddSearch();
    AddFilter();
    if (trace_.is_fused) {
      AddFusedRoutes();
    } else {
      AddRoute(trace_.routes.front(), json_);
    }
    if (trace_.executor) text_ += trace_.executor->plan;
    if (trace_.analysis) AddAnalysis(*trace_.analysis, counters);
    if (trace_.executor) {
      text_ += trace_.executor->analysis;
      json_["executor"] = trace_.executor->json;
    }
    return {text_, json_.dump(-1, ' ', false, Json::error_handler_t::replace)};
  }

 private:
  using RouteTrace = SearchTrace::RouteTrace;

  void AddSearch() {
    const std::size_t queries = trace_.query_count;
    const auto id = snapshot_.id();
    const SearchOptions& options = *trace_.options;
    json_["path"] = snapshot_.location().path;
    json_["snapshot_id"] = id ? Json(*id) : Json();
    if (trace_.is_fused) {
      json_["fusion"] = FusionName(options.fusion);
    } else {
      json_["column"] = ColumnName(plan_);
      json_["metric"] = ScoringName(plan_);
    }
    json_["k"] = options.unlimited ? Json() : Json(plan_.k);
    json_["queries"] = queries;
    Line("Table", snapshot_.location().path);
    Line("Snapshot", id ? fmt::to_string(*id) : "none: the table is empty");
    const std::string what = trace_.is_fused ? fmt::format("the {} best by {} of these routes",
                                                           plan_.k, FusionName(options.fusion))
                                             : WhatIsFound(plan_, plan_.k);
    Line("Search", fmt::format("{}, for {} {}", what, queries, queries == 1 ? "query" : "queries"));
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
    const FilterReport& report = report_.own_filters;
    const ConjunctReport how = report.conjuncts.empty() ? ConjunctReport() : report.conjuncts[0];
    const std::int64_t cohorts = report_.cohorts;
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
    add(report_.filter, false);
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

  void AddFusedRoutes() {
    AddSetAside();
    Json routes = Json::array();
    for (const RouteTrace& route : trace_.routes) {
      const SearchPlan& plan = *route.plan;
      const std::size_t k = plan.role.limit.value_or(plan.k);
      Json json = {{"kind", plan.text ? "text" : "vector"},
                   {"column", ColumnName(plan)},
                   {"metric", ScoringName(plan)},
                   {"k", k},
                   {"weight", plan.role.weight}};
      text_ += '\n';
      Line(fmt::format("Route {}", plan.role.number + 1),
           fmt::format("{}, with weight {}", WhatIsFound(plan, k), plan.role.weight));
      AddRoute(route, json);
      routes.push_back(std::move(json));
    }
    json_["routes"] = std::move(routes);
  }

  void AddRoute(const RouteTrace& route, Json& json) {
    const SearchPlan& plan = *route.plan;
    AddCoverage(route, json);
    const std::vector<std::string>& own = plan.text ? plan.text->set_aside : plan.column->set_aside;
    set_aside_.insert(set_aside_.end(), own.begin(), own.end());
    AddSetAside();
    plan.text ? AddTextStrategy(*plan.text, json) : AddStrategy(route, json);
  }

  void AddCoverage(const RouteTrace& route, Json& json) {
    const SearchPlan& plan = *route.plan;
    const auto [indexed, raw, deleted] = route.report.coverage;
    const std::int64_t live = snapshot_.stored_rows().size() - deleted;
    const std::int64_t left_out = live - indexed - raw;
    json["rows"] = {{"live", live},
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
    if (plan.column) {
      for (const ShardEntry& shard : plan.column->shards.entries) {
        if (plan.Uses(shard)) ++kinds[shard.kind];
      }
    } else if (!plan.text->shards.empty()) {
      kinds.emplace(kTextIndexKind, plan.text->shards.size());
    }
    json["shards"] = kinds;
    std::vector<std::string> parts;
    for (const auto& [kind, count] : kinds) parts.push_back(fmt::format("{} {}", count, kind));
    Line("Shards", parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", ")));
  }

  // Lists those that have been noted since the last call.
  void AddSetAside() {
    Json& all = json_["indexes_set_aside"];
    if (all.is_null()) all = Json::array();
    for (std::size_t i = 0; i < set_aside_.size(); ++i) {
      Line(i == 0 ? "Set aside" : "", set_aside_[i]);
      all.push_back(set_aside_[i]);
    }
    set_aside_.clear();
  }

  void AddTextStrategy(const TextColumn& column, Json& json) {
    const std::size_t files = column.shards.size();
    std::string statistics = files > 1 ? "each shard has its own" : "all rows share them";
    if (files > 1 && !column.raw.empty()) statistics += ", and raw rows share the largest's";
    json["strategy"] = {{"name", "full_text"}, {"reason", "the query is text"}, {"settled", true}};
    json["statistics"] = statistics;
    Line("Strategy", "rank the allowed rows that have any of the words");
    Line("", fmt::format("  by statistics of words: {}", statistics));
  }

  void AddStrategy(const RouteTrace& route, Json& json) {
    const SearchPlan& plan = *route.plan;
    StrategyReport strategy = route.report.strategy;
    const bool compressed = route.report.gives_estimates;
    if (strategy.name.empty()) {  // Every allowed row is scored.
      strategy.name = compressed ? "every_list" : "exact";
      strategy.action =
          compressed ? "estimate every allowed row" : "score every allowed row exactly";
    }
    // Unless the filter has run, it is not known how many rows pass.
    const bool settled = trace_.analysis || !strategy.needs_many_rows ||
                         (!plan.has_shared_filter && plan.query_filter == nullptr);
    json["strategy"] = {{"name", strategy.name}, {"reason", strategy.reason}, {"settled", settled}};
    Line("Strategy", strategy.action);
    Line("", fmt::format("  because {}", strategy.reason));
    if (!settled) Line("", "  or score every allowed row, if few pass the filter");
    if (!compressed) return;
    const std::size_t pool = std::max(route.report.largest_pool, FirstPool(plan));
    json["refine"] = {{"factor", plan.refine ? Json(*plan.refine) : Json()},
                      {"candidates", plan.refine == 0 ? 0 : pool}};
    Line("Refine",
         plan.refine == 0
             ? "none: scores are the index's estimates"
             : fmt::format("rescore the best {} candidates from the table{}", pool,
                           plan.refine ? "" : ", or more where their errors call for it"));
  }

  void AddAnalysis(const SearchTrace::Analysis& analysis, const Counters& counters) {
    const std::int64_t allowed = report_.extent.allowed_rows;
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
  // The first route's, for what all share.
  const SearchPlan& plan_;
  const PartReport& report_;
  const SearchTrace& trace_;
  std::vector<std::string> set_aside_;
  std::string text_;
  Json json_;
};

}  // namespace

std::string ReportLine(std::string_view label, std::string_view value) {
  return fmt::format("{:<11}{}\n", label, EscapeControls(value));
}

Report Explain(const TableSnapshot& snapshot, const SearchTrace& trace, const Counters& counters) {
  return Explanation(snapshot, trace).Build(counters);
}

}  // namespace lakesift
