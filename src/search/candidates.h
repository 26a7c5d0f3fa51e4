// What retrieval finds for one query, before refining.
#pragma once

#include <span>
#include <vector>

#include "vector/collector.h"

namespace lakesift {

// Both lists are best first.
struct Candidates {
  std::size_t size() const { return exact.size() + estimated.size(); }

  std::vector<Hit> exact;      // From raw rows and IVF-FLAT, or the outcome of refining. At most k.
  std::vector<Hit> estimated;  // From compressed shards. At most the round's pool.
};

// Adds hits of other rows, in any order, to `best`, and keeps the best `count`, sorted. Hits have a
// total order, so the outcome does not depend on the order of merges.
void MergeHits(std::span<const Hit> more, std::size_t count, std::vector<Hit>& best);
// The same for both lists.
void MergeCandidates(const Candidates& more, std::size_t k, std::size_t pool, Candidates& merged);

}  // namespace lakesift
