// What explain says of an executor: how a search is split, and what each task did.
#pragma once

#include "distributed/search_split.h"
#include "search/explain.h"

namespace lakesift {

// If the search ran, the tasks' counters are also added to those of the driver's context, and their
// bytes to the last stage of the trace.
void DescribeExecution(const Driver& driver, const SearchSplit& split, SearchTrace& trace);

}  // namespace lakesift
