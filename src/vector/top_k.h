// The collectors.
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
  // Forgets all hits. From now on it takes none farther than `limit`, and none of `excluded`, which
  // ascend and outlive it.
  void Reset(std::size_t k, float limit = kNoLimit, std::span<const RowId> excluded = {});
  std::size_t k() const { return capacity() - excluded_.size(); }

  void Offer(std::span<const Hit> hits) override;
  std::span<const Hit> unordered() const override { return hits_; }
  std::vector<Hit> TakeSorted() override;

 private:
  std::atomic<bool> locked_{false};
  std::vector<Hit> hits_;  // A heap, worst on top, once there are k.
  std::span<const RowId> excluded_;
};

// Keeps the hits within a radius. While those are few it keeps the nearest others too, since a
// probing scan needs some to stop by.
class RangeCollector final : public Collector {
 public:
  // It keeps at least the `fewest` nearest hits, and at most the `most` nearest.
  void Reset(std::size_t fewest, std::size_t most, float radius, std::span<const RowId> excluded);

  void Offer(std::span<const Hit> hits) override;
  std::span<const Hit> unordered() const override {
    return has_enough() ? within_.unordered() : nearest_.unordered();
  }
  std::vector<Hit> TakeSorted() override {
    return has_enough() ? within_.TakeSorted() : nearest_.TakeSorted();
  }

 private:
  bool has_enough() const { return within_.unordered().size() >= nearest_.k(); }

  std::atomic<bool> locked_{false};
  TopK nearest_;
  TopK within_;
};

}  // namespace lakesift
