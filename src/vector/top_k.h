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
  float distance = 0;
  std::uint32_t origin = 0;  // The scanner's own label for where it found the row.

  // Nearer first, then by row id.
  friend bool operator<(const Hit& a, const Hit& b) {
    return std::tie(a.distance, a.row) < std::tie(b.distance, b.row);
  }
};

// The k best hits so far, in memory that grows with the hits. Threads may offer at the same time,
// and the outcome does not depend on their order.
class alignas(64) TopK {
 public:
  // Forgets all hits. From now on it takes none farther than `limit`.
  void Reset(std::size_t k, float limit = kNoLimit);

  std::size_t k() const { return k_; }
  // No hit farther than this can enter. Scans compare with it, and offer only what passes.
  float limit() const { return limit_.load(std::memory_order_relaxed); }
  void Offer(std::span<const Hit> hits);

  // These two need all offers to have ended.
  std::span<const Hit> unordered() const { return hits_; }
  std::vector<Hit> TakeSorted();

 private:
  std::atomic<float> limit_{kNoLimit};
  std::atomic<bool> locked_{false};
  std::size_t k_ = 0;
  std::vector<Hit> hits_;  // A heap, worst on top, once there are k.
};

}  // namespace lakesift
