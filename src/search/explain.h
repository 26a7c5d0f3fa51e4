// Builds a search's report: its text and its JSON side by side.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "search/execution.h"

namespace lakesift {

class Explanation {
 public:
  using Json = nlohmann::ordered_json;

  Explanation(const TableSnapshot& snapshot, const SearchTrace& trace)
      : snapshot_(snapshot), trace_(trace), plan_(trace.plan) {}

  void AddSearch(std::size_t queries);
  void AddFilter(const Where& where, const PreparedFilter* prepared);
  // The rows of the same search without a filter.
  void AddCoverage(std::int64_t indexed, std::int64_t raw, std::int64_t deleted);
  // `final` is false when the choice still depends on how many rows pass the filter.
  void AddStrategy(bool final);
  void AddAnalysis(const Counters& counters, std::int64_t rows_returned);

  void Line(std::string_view label, std::string_view value);
  void Set(const char* key, Json value) { json_[key] = std::move(value); }

  Report Finish() const;

 private:
  const TableSnapshot& snapshot_;
  const SearchTrace& trace_;
  const SearchPlan& plan_;
  std::vector<std::string> set_aside_;
  std::string text_;
  Json json_;
};

}  // namespace lakesift
