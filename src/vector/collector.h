// What a search keeps of the rows that it scores.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "base/ids.h"
#include "vector/selection.h"

namespace lakesift {

struct Hit {
  RowId row;
  // Lower is better. It need not come from a metric: a score that is better when higher is negated.
  float distance = 0;
  std::uint32_t origin = 0;  // The scan's own tag: probing's round.

  // Nearer first, then by row id.
  friend bool operator<(const Hit& a, const Hit& b) {
    return std::tie(a.distance, a.row) < std::tie(b.distance, b.row);
  }
};

// Scans prune rows by limit() and capacity(), which are not virtual, and offer the rest a block at
// a time. Threads may offer at once, and what is kept does not depend on their order.
class Collector {
 public:
  virtual ~Collector() = default;

  // No hit farther than this can enter. It only falls.
  float limit() const { return limit_.load(std::memory_order_relaxed); }
  // The most hits that it keeps or skips, so a scan need offer only that many of a block's nearest.
  std::size_t capacity() const { return capacity_; }

  virtual void Offer(std::span<const Hit> hits) = 0;

  // These two need all offers to have ended.
  virtual std::span<const Hit> unordered() const = 0;
  virtual std::vector<Hit> TakeSorted() = 0;

 protected:
  void set_limit(float limit) { limit_.store(limit, std::memory_order_relaxed); }
  void set_capacity(std::size_t capacity) { capacity_ = capacity; }

 private:
  std::size_t capacity_ = 0;
  std::atomic<float> limit_{kNoLimit};
};

}  // namespace lakesift
