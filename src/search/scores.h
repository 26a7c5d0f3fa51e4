// Turns the distances of a route into the scores that users see.
#pragma once

#include <span>

#include "search/candidates.h"
#include "search/fetch.h"
#include "search/plan.h"

namespace lakesift {

// The scores of each query's `exact` hits, less those below the plan's `min_score`.
ScoredLists ScoreHits(const SearchPlan& plan, std::span<const Candidates> found);

// No row farther than this reaches `min_score`. One a little nearer may not either.
float DistanceLimit(Metric metric, double min_score);

}  // namespace lakesift
