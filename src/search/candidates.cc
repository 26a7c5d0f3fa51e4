#include "search/candidates.h"

#include "vector/top_k.h"

namespace lakesift {

void MergeCandidates(const Candidates& more, std::size_t k, std::size_t pool, Candidates& merged) {
  MergeHits(more.exact, k, merged.exact);
  MergeHits(more.estimated, pool, merged.estimated);
}

void MergeHits(std::span<const Hit> more, std::size_t count, std::vector<Hit>& best) {
  if (more.empty()) return;
  TopK collector;
  collector.Reset(count);
  collector.Offer(best);
  collector.Offer(more);
  best = collector.TakeSorted();
}

}  // namespace lakesift
