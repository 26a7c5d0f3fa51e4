#include "search/pages.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

namespace lakesift {
namespace {

constexpr std::size_t kTierGrowth = 4;

// A row that is missed shifts every page behind it. So a tier may miss only as many rows as the
// first, however deep it is.
Depth DepthOfTier(Depth first, std::size_t end) {
  constexpr double kHighestRecall = 0.9999;
  const double misses =
      (1 - first.recall) * static_cast<double>(first.k) / static_cast<double>(end);
  return {end, end == first.k ? first.recall
                              : std::max(first.recall, std::min(1 - misses, kHighestRecall))};
}

RankKey KeyOf(const ScoredRow& row) { return static_cast<RankKey>(row.row.value); }

RankKey KeyOf(const RowGroup& group) {
  std::string bytes;
  AppendKey(group.key, bytes);
  return CacheOwner().With(bytes).low;
}

template <typename Entry>
void AppendKeys(const std::vector<Entry>& entries, std::vector<RankKey>& keys) {
  for (const Entry& entry : entries) keys.push_back(KeyOf(entry));
}

template <typename Entry>
void RemoveKeys(std::vector<RankKey> keys, std::vector<Entry>& entries) {
  if (keys.empty()) return;
  std::ranges::sort(keys);
  std::erase_if(entries,
                [&](const Entry& entry) { return std::ranges::binary_search(keys, KeyOf(entry)); });
}

// Fills a ranking up to `end` with what it lacks of `found`.
template <typename Entry>
void AddTier(std::vector<Entry> found, std::size_t end, std::vector<Entry>& ranking) {
  std::vector<RankKey> earlier;
  AppendKeys(ranking, earlier);
  RemoveKeys(std::move(earlier), found);
  found.resize(std::min(found.size(), end - ranking.size()));
  std::ranges::move(found, std::back_inserter(ranking));
}

template <typename Lists>
Lists RankByTiers(const Paging& paging, std::size_t count,
                  const std::function<Lists(Depth)>& find) {
  Lists rankings;
  std::vector<bool> ended;
  for (std::size_t end = paging.first.k;; end = SaturatingProduct(end, kTierGrowth)) {
    Lists found = find(DepthOfTier(paging.first, end));
    rankings.resize(found.size());
    ended.resize(found.size());
    for (std::size_t q = 0; q < found.size(); ++q) {
      if (ended[q]) continue;
      ended[q] = found[q].size() < end;
      AddTier(std::move(found[q]), end, rankings[q]);
    }
    if (end >= count || std::ranges::all_of(ended, std::identity())) return rankings;
  }
}

template <typename Lists>
Lists FindPageOf(const Paging& paging, const std::function<Lists(Depth)>& find,
                 PageMemory& memory) {
  const std::size_t end = std::min(paging.offset + paging.first.k, kAllRows);
  Lists lists = paging.has_one_order || paging.offset == 0 ? find({end, paging.first.recall})
                                                           : RankByTiers(paging, end, find);
  const bool remembers = memory.is_in_use();
  for (std::size_t q = 0; q < lists.size() && (remembers || paging.offset > 0); ++q) {
    auto& ranking = lists[q];
    // What earlier pages had stands for the first ranks.
    std::vector<RankKey> keys;
    if (remembers && paging.offset > 0) keys = memory.Recall(q);
    keys.resize(std::min(keys.size(), paging.offset));
    RemoveKeys(keys, ranking);
    const std::size_t skipped = std::min(ranking.size(), paging.offset - keys.size());
    ranking.resize(skipped + std::min(ranking.size() - skipped, paging.first.k));
    if (remembers) {
      AppendKeys(ranking, keys);
      memory.Update(q, std::move(keys));
    }
    ranking.erase(ranking.begin(), ranking.begin() + static_cast<std::ptrdiff_t>(skipped));
  }
  return lists;
}

}  // namespace

ScoredLists FindPage(const Paging& paging, const std::function<ScoredLists(Depth)>& find,
                     PageMemory& memory) {
  ScoredLists lists = FindPageOf(paging, find, memory);
  if (paging.offset == 0) return lists;
  // A page may take rows from two tiers.
  for (std::vector<ScoredRow>& rows : lists) std::ranges::sort(rows, IsBetter);
  return lists;
}

GroupLists FindPage(const Paging& paging, const std::function<GroupLists(Depth)>& find,
                    PageMemory& memory) {
  return FindPageOf(paging, find, memory);
}

}  // namespace lakesift
