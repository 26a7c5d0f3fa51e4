// The arguments and the result of Table::Check.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "lakesift/options.h"
#include "lakesift/report.h"

namespace lakesift {

// These options concern the searches that are measured. All files are verified regardless.
struct CheckOptions {
  Where where;
  std::int64_t k = 10;
  std::optional<double> recall;       // The target; 0.95 when none is given.
  std::optional<std::string> column;  // By default every vector column.
  // How many rows are drawn as queries, those that pass `where` first. 0 only verifies the files.
  std::int64_t queries = 100;
  Control control;
  // Queries of your own, which are all measured in place of drawn ones. As in a search, they need
  // `column` if the table has several vector columns.
  std::optional<Queries> vectors;
};

class CheckReport : public Report {
 public:
  CheckReport(Report report, bool sound) : Report(std::move(report)), sound_(sound) {}

  // Whether no file is damaged. It says nothing of recall.
  bool sound() const { return sound_; }

 private:
  bool sound_;
};

}  // namespace lakesift
