#include "search/groups.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace lakesift {
namespace {

// The first round takes this many rows for each group that is wanted.
constexpr std::size_t kFirstRowsPerGroup = 3;
// Each round searches anew, so few large steps cost less than many small ones.
constexpr std::size_t kGrowth = 4;
// After so many rounds a query's best rows are plainly in few groups, and those are filtered out.
constexpr int kRoundsWithoutFilter = 2;
constexpr int kGrowingRounds = 4;

// Keeps the first groups that it meets, each with its first rows.
class GroupCollector {
 public:
  GroupCollector(std::size_t most_groups, std::size_t group_size)
      : most_groups_(most_groups), group_size_(group_size) {}

  bool is_full() const { return groups_.size() >= most_groups_; }

  // The rows are best first, and in none of the groups that it has. With `are_all`, their groups
  // have no others.
  void Offer(std::span<const ScoredRow> rows, std::span<const Value> keys, bool are_all) {
    std::unordered_map<Value, std::size_t, ValueHash, ValueEqual> positions;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      auto position = positions.find(keys[i]);
      if (position == positions.end()) {
        if (is_full()) continue;
        position = positions.emplace(keys[i], groups_.size()).first;
        groups_.push_back({keys[i]});
      }
      RowGroup& group = groups_[position->second];
      if (group.rows.size() < group_size_) group.rows.push_back(rows[i]);
      group.is_complete = are_all || group.rows.size() == group_size_;
    }
  }

  ValueChoice OtherGroups() const {
    ValueChoice others{.negated = true};
    for (const RowGroup& group : groups_) others.values.push_back(group.key);
    return others;
  }

  std::vector<RowGroup> Take() { return std::exchange(groups_, {}); }

 private:
  std::size_t most_groups_;
  std::size_t group_size_;
  std::vector<RowGroup> groups_;
};

// An approximate search has most of its misses among its last rows, so those are left out. The
// recall of the rest then holds wherever among them the groups' best rows lie.
std::size_t TrustedRows(const SearchPlan& plan, std::size_t found) {
  return plan.exact ? found : found - found / 4;
}

// Offers each query's rows to its collector, and tells which queries have no more.
std::vector<bool> OfferRows(const SearchPlan& plan, ScoredLists lists, std::size_t depth,
                            std::span<GroupCollector* const> collectors, RankedRows& ranked) {
  std::vector<bool> ended;
  std::vector<RowId> rows;
  for (std::vector<ScoredRow>& list : lists) {
    ended.push_back(list.size() < depth);
    if (!ended.back()) list.resize(TrustedRows(plan, list.size()));
    for (const ScoredRow& row : list) rows.push_back(row.row);
  }
  const std::vector<Value> keys = ranked.KeysOf(rows);
  std::size_t first = 0;
  for (std::size_t i = 0; i < lists.size(); first += lists[i++].size())
    collectors[i]->Offer(lists[i], std::span(keys).subspan(first, lists[i].size()), ended[i]);
  return ended;
}

void MergeRows(std::span<const ScoredRow> more, std::size_t count, std::vector<ScoredRow>& rows) {
  rows.insert(rows.end(), more.begin(), more.end());
  std::ranges::stable_sort(rows, {}, &ScoredRow::row);
  rows.erase(std::ranges::unique(rows, {}, &ScoredRow::row).begin(), rows.end());
  std::ranges::sort(rows, IsBetter);
  rows.resize(std::min(rows.size(), count));
}

void SortGroups(std::vector<RowGroup>& groups) {
  std::ranges::sort(groups, IsBetter, [](const RowGroup& group) { return group.rows.front(); });
}

}  // namespace

GroupLists FindGroups(const SearchPlan& plan, QueryBatch queries, Depth depth, RankedRows& ranked) {
  std::vector<GroupCollector> collectors(queries.size(), {depth.k, plan.group_size});
  std::vector<std::size_t> pending(queries.size());
  std::iota(pending.begin(), pending.end(), 0);
  Depth rows{SaturatingProduct(depth.k, kFirstRowsPerGroup), depth.recall};
  for (int round = 0; round == 0 || !pending.empty(); ++round) {
    std::deque<ValueChoice> others;
    std::vector<SearchQuery> batch;
    std::vector<GroupCollector*> targets;
    for (const std::size_t q : pending) {
      batch.push_back(queries[q]);
      targets.push_back(&collectors[q]);
      if (round < kRoundsWithoutFilter) {
        collectors[q].Take();
      } else {
        batch.back().filter.groups = &others.emplace_back(collectors[q].OtherGroups());
      }
    }
    const std::vector<bool> ended =
        OfferRows(plan, ranked.Find(batch, rows), rows.k, targets, ranked);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < pending.size(); ++i) {
      if (!ended[i] && !targets[i]->is_full()) pending[kept++] = pending[i];
    }
    pending.resize(kept);
    if (round + 1 < kGrowingRounds) rows.k = SaturatingProduct(rows.k, kGrowth);
  }
  GroupLists lists;
  for (GroupCollector& collector : collectors) SortGroups(lists.emplace_back(collector.Take()));
  return lists;
}

std::vector<RowGroup> GroupRows(std::span<const ScoredRow> rows, std::span<const Value> keys,
                                std::size_t most, std::size_t group_size) {
  GroupCollector collector(most, group_size);
  collector.Offer(rows, keys, /*are_all=*/true);
  return collector.Take();
}

void CompleteGroups(const SearchPlan& plan, QueryBatch queries, GroupLists& lists,
                    RankedRows& ranked) {
  std::unordered_map<Value, ValueChoice, ValueHash, ValueEqual> choices;
  std::vector<SearchQuery> batch;
  std::vector<RowGroup*> targets;
  for (std::size_t q = 0; q < lists.size(); ++q) {
    for (RowGroup& group : lists[q]) {
      if (group.is_complete) continue;
      ValueChoice& choice = choices[group.key];
      choice.values = {group.key};
      batch.push_back(queries[q]);
      batch.back().filter.groups = &choice;
      targets.push_back(&group);
    }
  }
  if (batch.empty()) return;
  const ScoredLists found = ranked.Find(batch, {plan.group_size, plan.recall});
  for (std::size_t i = 0; i < found.size(); ++i)
    MergeRows(found[i], plan.group_size, targets[i]->rows);
}

ScoredLists Flatten(GroupLists lists) {
  ScoredLists rows(lists.size());
  for (std::size_t q = 0; q < lists.size(); ++q) {
    SortGroups(lists[q]);
    for (const RowGroup& group : lists[q])
      rows[q].insert(rows[q].end(), group.rows.begin(), group.rows.end());
  }
  return rows;
}

}  // namespace lakesift
