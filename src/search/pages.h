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

struct Paging {
  Depth first;  // That of the first page.
  std::size_t offset = 0;
  bool has_one_order = false;  // A deeper search begins with the same rows, so it needs no tiers.
};

// `find` gives each query's best rows, or groups, to a depth.
ScoredLists FindPage(const Paging& paging, const std::function<ScoredLists(Depth)>& find,
                     PageMemory& memory);
GroupLists FindPage(const Paging& paging, const std::function<GroupLists(Depth)>& find,
                    PageMemory& memory);

}  // namespace lakesift
