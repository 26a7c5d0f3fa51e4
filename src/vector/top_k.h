#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "vector/collector.h"

namespace lakesift {

// Keeps the k nearest hits, in memory that grows with the hits. Each has a cache line to itself,
// since different threads write to neighbouring ones.
class alignas(64) TopK final : public Collector {
 public:
  // Forgets all hits. From now on it takes none farther than `limit`.
  void Reset(std::size_t k, float limit = kNoLimit);
  std::size_t k() const { return capacity(); }

  void Offer(std::span<const Hit> hits) override;
  std::span<const Hit> unordered() const override { return hits_; }
  std::vector<Hit> TakeSorted() override;

 private:
  std::atomic<bool> locked_{false};
  std::vector<Hit> hits_;  // A heap, worst on top, once there are k.
};

}  // namespace lakesift
