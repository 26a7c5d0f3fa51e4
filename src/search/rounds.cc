#include "search/rounds.h"

#include <algorithm>
#include <utility>

namespace lakesift {
namespace {

// The queries that need another round.
struct PendingQueries {
  void Add(QueryBatch all, std::size_t position) {
    positions.push_back(position);
    queries.push_back(all[position]);
  }

  std::vector<std::size_t> positions;  // Among all queries.
  std::vector<SearchQuery> queries;
};

// A filter may leave the nearest `nprobe` lists with fewer than k rows. The lists are then doubled
// until the query has k rows, or all that there are.
std::vector<Candidates> RetrieveAtLeastK(const SearchPlan& plan, QueryBatch queries,
                                         std::size_t pool, Retriever& retriever) {
  Round round{pool, {0, plan.nprobe.value_or(0)}};
  std::vector<Candidates> found = retriever.Retrieve(queries, round);
  if (!plan.nprobe || plan.radius != kNoLimit) return found;

  const Retriever::Extent extent = retriever.extent();
  const auto allowed = static_cast<std::size_t>(extent.allowed_rows);
  while (round.lists.end < extent.most_lists) {
    PendingQueries pending;
    for (std::size_t q = 0; q < queries.size(); ++q) {
      if (found[q].size() >= std::min(plan.k, allowed)) continue;
      pending.Add(queries, q);
      if (!retriever.can_resume()) found[q] = {};
    }
    if (pending.positions.empty()) break;
    // If every allowed row belongs to the result, no list can be spared.
    round.lists = {retriever.can_resume() ? round.lists.end : 0,
                   allowed <= plan.k ? extent.most_lists : 2 * round.lists.end};
    const std::vector<Candidates> more = retriever.Retrieve(pending.queries, round);
    for (std::size_t i = 0; i < more.size(); ++i)
      MergeCandidates(more[i], plan.k, pool, found[pending.positions[i]]);
  }
  return found;
}

}  // namespace

std::vector<Candidates> FindNeighbours(const SearchPlan& plan, QueryBatch queries,
                                       Retriever& retriever) {
  std::vector<Candidates> found(queries.size());
  PendingQueries pending;
  for (std::size_t q = 0; q < queries.size(); ++q) pending.Add(queries, q);
  for (std::size_t pool = FirstPool(plan); !pending.positions.empty();
       pool = NextPool(plan, pool)) {
    const auto [positions, batch] = std::exchange(pending, {});
    std::vector<Neighbours> refined =
        retriever.Refine(batch, RetrieveAtLeastK(plan, batch, pool, retriever), pool);
    for (std::size_t i = 0; i < refined.size(); ++i) {
      found[positions[i]].exact = std::move(refined[i].hits);
      if (refined[i].pool_too_small) pending.Add(queries, positions[i]);
    }
  }
  return found;
}

}  // namespace lakesift
