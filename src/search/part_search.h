// Searches one part of a snapshot in this process. A local search has one part, which is the whole
// snapshot, and each task of an executor has its own.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "filter/where.h"
#include "search/rounds.h"
#include "search/scope.h"
#include "search/stage_clock.h"

namespace lakesift {

struct SnapshotPart {
  const TableSnapshot& snapshot;
  RowRange range;  // Only for the report. It is `prepared` that confines the search to the part.
  // The part's live rows that pass `where.filter`. May be null only for a whole snapshot.
  const PreparedFilter* prepared = nullptr;
  std::span<const IndexAnswer> answers;   // From scalar indexes that other tasks have searched.
  const RowPrefetch* prefetch = nullptr;  // For a single query.
  // If given, it keeps the rows that pass the shared filter for later searches of the same call.
  std::optional<RowSet>* shared_rows = nullptr;
};

// One route's share of a search.
struct RouteBatch {
  const SearchPlan* plan = nullptr;
  QueryBatch queries;
};

enum class SearchGoal : std::uint8_t {
  kNeighbours,  // Each query's best rows, refined.
  kCandidates,  // One round of retrieval, for the caller to merge with other parts'.
  kReport,      // Only how it would search. The filter is not evaluated.
};

struct PartRequest {
  SearchGoal goal = SearchGoal::kNeighbours;
  Round round;            // For kCandidates.
  bool explains = false;  // Whether to fill all of the report.
};

// How one part was searched, or several.
struct PartReport {
  Retriever::Extent extent;
  bool is_provisional = false;  // As SearchScope's.
  // The rest is filled only for explain.
  FilterReport filter;       // Of what all queries share.
  FilterReport own_filters;  // Of the rest, as one conjunct.
  std::int64_t cohorts = 0;  // How many different allow-lists that gave.
  Coverage coverage;
  StrategyReport strategy;
  bool gives_estimates = false;
  std::size_t largest_pool = 0;
};

// Each part has a strategy of its own. The result has that of the part with the most allowed rows.
PartReport MergeReports(std::span<const PartReport> parts);

struct PartResult {
  std::vector<Candidates> found;  // One for each query. With kNeighbours, only `exact` has hits.
  PartReport report;
};

// Filters the part once. Then for each route it chooses a strategy, retrieves and refines. The
// routes have the same filters, which the first one's report describes. A plan's vector column need
// hold only the part's shards.
std::vector<PartResult> SearchPart(const SnapshotPart& part, std::span<const RouteBatch> routes,
                                   const PartRequest& request, StageClock& clock, Context& context);

}  // namespace lakesift
