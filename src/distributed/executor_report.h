// What explain says of an executor: how a search is split, and what each task did.
#pragma once

#include <span>

#include "distributed/search_split.h"
#include "search/explain.h"

namespace lakesift {

ExecutorReport DescribeSplit(const Driver& driver, const SearchSplit& split);

// Lists the driver's and each task's work. The tasks' counters are also added to those of the
// driver's context, and their bytes to the last of the driver's `stages`.
void AddTaskCosts(const Driver& driver, std::span<StageCost> stages, ExecutorReport& report);

}  // namespace lakesift
