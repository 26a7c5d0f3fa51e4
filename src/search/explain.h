// Builds a search's report, as text and as JSON, wherever the search runs.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakesift/report.h"
#include "search/part_search.h"

namespace lakesift {

// What an executor adds to a report.
struct ExecutorReport {
  using Lines = std::vector<std::pair<std::string, std::string>>;  // A label and its text.

  Lines plan;
  Lines analysis;
  nlohmann::ordered_json json;
};

// What a search did, or would do.
struct SearchTrace {
  struct Analysis {
    std::vector<StageCost> stages;
    std::int64_t rows_returned = 0;
  };

  std::size_t query_count = 0;
  PartReport report;                       // Of all parts together.
  const FilterReport* prepared = nullptr;  // Of `where.filter`.
  std::optional<Analysis> analysis;        // If the search ran.
  std::optional<ExecutorReport> executor;
};

Report Explain(const TableSnapshot& snapshot, const SearchPlan& plan, const SearchTrace& trace,
               const Counters& counters);

}  // namespace lakesift
