#include "search/rounds.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace lakesift {
namespace {

// A pool that is too small is multiplied by this. Each round searches anew, so few large steps cost
// less than many small ones.
constexpr std::size_t kPoolGrowth = 4;

// The queries that need another round.
class PendingQueries {
 public:
  explicit PendingQueries(QueryVectors all)
      : vectors_(all.begin(), all.end()), numbers_(all.size()) {
    std::iota(numbers_.begin(), numbers_.end(), 0);
  }

  bool empty() const { return numbers_.empty(); }
  QueryVectors vectors() const { return vectors_; }
  // The position among all queries of the i-th pending one.
  std::size_t number(std::size_t i) const { return numbers_[i]; }

  // Keeps the i-th query if `stays(i)`.
  template <typename Stays>
  void Keep(const Stays& stays) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      if (!stays(i)) continue;
      vectors_[kept] = vectors_[i];
      numbers_[kept++] = numbers_[i];
    }
    vectors_.resize(kept);
    numbers_.resize(kept);
  }

 private:
  std::vector<const float*> vectors_;
  std::vector<std::size_t> numbers_;
};

// A filter may leave the nearest `nprobe` lists with fewer than k rows. The lists are then doubled
// until the query has k rows, or all that there are.
std::vector<Candidates> RetrieveAtLeastK(const SearchPlan& plan, QueryVectors queries,
                                         std::size_t pool, Retriever& retriever) {
  Round round{pool, {0, plan.nprobe.value_or(0)}};
  std::vector<Candidates> found = retriever.Retrieve(queries, round);
  if (!plan.nprobe) return found;

  const Retriever::Extent extent = retriever.extent();
  const auto allowed = static_cast<std::size_t>(extent.allowed_rows);
  PendingQueries pending(queries);
  while (round.lists.end < extent.most_lists) {
    pending.Keep(
        [&](std::size_t i) { return found[pending.number(i)].size() < std::min(plan.k, allowed); });
    if (pending.empty()) break;
    // If every allowed row belongs to the result, no list can be spared.
    round.lists = {round.lists.end, allowed <= plan.k ? extent.most_lists : 2 * round.lists.end};
    const std::vector<Candidates> more = retriever.Retrieve(pending.vectors(), round);
    for (std::size_t i = 0; i < more.size(); ++i)
      MergeCandidates(more[i], plan.k, pool, found[pending.number(i)]);
  }
  return found;
}

}  // namespace

std::vector<Candidates> FindNeighbours(const SearchPlan& plan, QueryVectors queries,
                                       Retriever& retriever) {
  std::vector<Candidates> found(queries.size());
  PendingQueries pending(queries);
  for (std::size_t pool = FirstPool(plan); !pending.empty(); pool *= kPoolGrowth) {
    std::vector<Neighbours> refined = retriever.Refine(
        pending.vectors(), RetrieveAtLeastK(plan, pending.vectors(), pool, retriever), pool);
    for (std::size_t i = 0; i < refined.size(); ++i)
      found[pending.number(i)].exact = std::move(refined[i].hits);
    pending.Keep([&](std::size_t i) { return refined[i].pool_too_small; });
  }
  return found;
}

}  // namespace lakesift
