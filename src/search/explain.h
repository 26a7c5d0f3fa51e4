// Builds a search's report, as text and as JSON, wherever the search runs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/json.h"
#include "lakesift/report.h"
#include "search/part_search.h"

namespace lakesift {

// One line of a report's text, with the value in a column beside its label.
std::string ReportLine(std::string_view label, std::string_view value);

// What an executor adds to a report: lines after the plan, lines after the analysis, and JSON.
struct ExecutorReport {
  std::string plan;
  std::string analysis;
  Json json;
};

// What a search did, or would do.
struct SearchTrace {
  struct Analysis {
    std::vector<StageCost> stages;
    std::int64_t rows_returned = 0;
  };

  struct RouteTrace {
    const SearchPlan* plan = nullptr;
    PartReport report;  // Of all parts together.
  };

  const SearchOptions* options = nullptr;  // The call's.
  bool is_fused = false;
  std::size_t query_count = 0;
  std::vector<RouteTrace> routes;          // The first one's report describes the filter.
  const FilterReport* prepared = nullptr;  // How `where.filter` was evaluated, if there is one.
  std::optional<Analysis> analysis;        // If the search ran.
  std::optional<ExecutorReport> executor;
};

Report Explain(const TableSnapshot& snapshot, const SearchTrace& trace, const Counters& counters);

}  // namespace lakesift
