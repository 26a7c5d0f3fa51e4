// The tasks that search one part of the rows, and that refine merged candidates.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "distributed/envelope.h"
#include "distributed/standing_filter.h"

namespace lakesift {

// What a worker makes its SearchPlan from.
struct PlanRequest {
  std::string_view column;  // From DescribeColumnPart.
  SearchOptions options;
  std::int64_t dimension = 0;
  std::vector<float> queries;  // Normalised, for cosine.
};
inline auto Members(PlanRequest& request) {
  return std::tie(request.column, request.options, request.dimension, request.queries);
}

enum class SearchGoal : std::uint8_t {
  kNeighbours,  // The part's best rows, refined.
  // The part's share of what one search of all parts would find: `nprobe` lists and no more, and
  // estimates that are not refined.
  kCandidates,
  kStrategy,  // Only how it would search.
};
constexpr SearchGoal LastOf(SearchGoal /*tag*/) { return SearchGoal::kStrategy; }

struct SearchRequest {
  PlanRequest plan;
  StandingPart rows;
  SearchGoal goal = SearchGoal::kNeighbours;
  std::size_t pool = 0;   // For kCandidates.
  bool explains = false;  // Whether the outcome has its filter report and its counts of rows.
};
inline auto Members(SearchRequest& request) {
  return std::tie(request.plan, request.rows, request.goal, request.pool, request.explains);
}

// How a task searched its part.
struct PartOutcome {
  std::int64_t allowed_rows = 0;
  std::int64_t compressed_shards = 0;
  std::size_t most_lists = 0;  // Of any one shard.
  std::size_t largest_pool = 0;
  Strategy::Kind strategy = Strategy::Kind::kEveryList;
  std::string reason;
  FilterReport filter;
  std::int64_t indexed_rows = 0;  // These three count rows whether or not they pass the filter.
  std::int64_t raw_rows = 0;
  std::int64_t deleted_rows = 0;
};
inline auto Members(PartOutcome& outcome) {
  return std::tie(outcome.allowed_rows, outcome.compressed_shards, outcome.most_lists,
                  outcome.largest_pool, outcome.strategy, outcome.reason, outcome.filter,
                  outcome.indexed_rows, outcome.raw_rows, outcome.deleted_rows);
}
inline bool MakesSense(const PartOutcome& outcome) {
  return IsCount(outcome.allowed_rows) && IsCount(outcome.compressed_shards) &&
         IsCount(static_cast<std::int64_t>(outcome.most_lists)) && IsCount(outcome.indexed_rows) &&
         IsCount(outcome.raw_rows) && IsCount(outcome.deleted_rows);
}

struct SearchReply {
  std::vector<Candidates> found;  // One for each query.
  PartOutcome outcome;
};
inline auto Members(SearchReply& reply) { return std::tie(reply.found, reply.outcome); }

std::string ServeSearch(const Assignment& assignment);

// Its reply is a vector of Neighbours.
struct RefineRequest {
  PlanRequest plan;
  std::vector<Candidates> candidates;
  std::size_t pool = 0;
};
inline auto Members(RefineRequest& request) {
  return std::tie(request.plan, request.candidates, request.pool);
}

std::string ServeRefine(const Assignment& assignment);

}  // namespace lakesift
