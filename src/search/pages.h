// Gives the page of a ranking that `offset` asks for.
//
// An approximate search for more rows need not begin with the rows of one for fewer. So the ranks
// are cut into tiers that end at k, 4k, 16k and so on. Each tier is filled by a search of its own
// depth, with the rows that no earlier tier has. That makes one order for all offsets, whose first
// page is the plain search.
#pragma once

#include <functional>

#include "search/groups.h"
#include "search/page_memory.h"

namespace lakesift {

// `find` gives each query's best rows, or groups, to a depth.
ScoredLists FindPage(const SearchPlan& plan, const std::function<ScoredLists(Depth)>& find,
                     PageMemory& memory);
GroupLists FindPage(const SearchPlan& plan, const std::function<GroupLists(Depth)>& find,
                    PageMemory& memory);

}  // namespace lakesift
