#include "search/pages.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace lakesift {
namespace {

constexpr std::size_t kTierGrowth = 4;

// A row that is missed shifts every page behind it. So a tier may miss only as many rows as the
// first, however deep it is.
Depth DepthOfTier(const SearchPlan& plan, std::size_t end) {
  constexpr double kHighestRecall = 0.9999;
  const double misses = (1 - plan.recall) * static_cast<double>(plan.k) / static_cast<double>(end);
  return {end, end == plan.k ? plan.recall
                             : std::max(plan.recall, std::min(1 - misses, kHighestRecall))};
}

// One query's order so far.
struct Ranking {
  void AddTier(std::vector<RowGroup> found, std::size_t end) {
    if (has_ended) return;
    has_ended = found.size() < end;
    for (RowGroup& group : found) {
      if (groups.size() < end && keys.insert(group.key).second) groups.push_back(std::move(group));
    }
  }

  std::vector<RowGroup> groups;
  std::unordered_set<Value, ValueHash, ValueEqual> keys;
  bool has_ended = false;
};

GroupLists RankByTiers(const SearchPlan& plan, std::size_t count, const FindBest& find) {
  std::vector<Ranking> rankings;
  for (std::size_t end = plan.k;; end = SaturatingProduct(end, kTierGrowth)) {
    GroupLists found = find(DepthOfTier(plan, end));
    rankings.resize(found.size());
    for (std::size_t q = 0; q < found.size(); ++q) rankings[q].AddTier(std::move(found[q]), end);
    if (end >= count || std::ranges::all_of(rankings, &Ranking::has_ended)) break;
  }
  GroupLists lists;
  for (Ranking& ranking : rankings) lists.push_back(std::move(ranking.groups));
  return lists;
}

// Cuts a ranking down to the page. `earlier` stand for its first ranks, and are no more than the
// offset. Returns the keys of all ranks to the end of the page.
std::vector<Value> CutToPage(const SearchPlan& plan, std::vector<Value> earlier,
                             std::vector<RowGroup>& groups) {
  const std::unordered_set<Value, ValueHash, ValueEqual> given(earlier.begin(), earlier.end());
  std::erase_if(groups, [&](const RowGroup& group) { return given.contains(group.key); });
  const std::size_t skipped = std::min(groups.size(), plan.offset - earlier.size());
  groups.resize(skipped + std::min(groups.size() - skipped, plan.k));
  for (const RowGroup& group : groups) earlier.push_back(group.key);
  groups.erase(groups.begin(), groups.begin() + static_cast<std::ptrdiff_t>(skipped));
  return earlier;
}

}  // namespace

GroupLists FindPage(const SearchPlan& plan, const FindBest& find, PageMemory& memory) {
  const std::size_t end = std::min(plan.offset + plan.k, kAllRows);
  GroupLists lists =
      plan.exact || plan.offset == 0 ? find({end, plan.recall}) : RankByTiers(plan, end, find);
  const bool remembers = memory.is_in_use();
  for (std::size_t q = 0; q < lists.size(); ++q) {
    std::vector<Value> earlier;
    if (remembers && plan.offset > 0) earlier = memory.Recall(q);
    earlier.resize(std::min(earlier.size(), plan.offset));
    std::vector<Value> keys = CutToPage(plan, std::move(earlier), lists[q]);
    if (remembers) memory.Update(q, std::move(keys));
  }
  return lists;
}

void NoteFirstPage(const ScoredLists& lists, PageMemory& memory) {
  if (!memory.is_in_use()) return;
  for (std::size_t q = 0; q < lists.size(); ++q) {
    std::vector<Value> keys(lists[q].size());
    std::ranges::transform(lists[q], keys.begin(), KeyOfRow);
    memory.Update(q, std::move(keys));
  }
}

}  // namespace lakesift
