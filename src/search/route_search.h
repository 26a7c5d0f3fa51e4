// Searches one route, of vectors or of text, for queries that all have one allow-list.
#pragma once

#include "search/part_search.h"

namespace lakesift {

struct AllowList {
  // Null stands for those of the part's prepared filter, or for all live rows: their scope is
  // cached.
  const RowSet* rows = nullptr;
  bool may_bypass_index = true;  // As for SearchScope::Make.
};

// Of a query's filter, only `excluded` counts. It fills all of the report but its filter and
// coverage.
PartResult SearchAllowed(const SnapshotPart& part, const RouteBatch& route, AllowList allowed,
                         const PartRequest& request, StageClock& clock, Context& context);

}  // namespace lakesift
