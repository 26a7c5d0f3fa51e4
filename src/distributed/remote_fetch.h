// Fetches a result's columns: on workers if it has many rows, else on the driver.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "distributed/driver.h"
#include "search/result_table.h"

namespace lakesift {

// Returns what MakeResultTable does.
std::shared_ptr<arrow::Table> FetchResult(Driver& driver, const SearchPlan& plan,
                                          std::span<const std::vector<Hit>> found, bool batch);

std::string ServeFetch(const Assignment& assignment);

}  // namespace lakesift
