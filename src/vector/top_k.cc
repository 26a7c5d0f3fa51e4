#include "vector/top_k.h"

#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

namespace lakesift {
namespace {

// Held for nanoseconds, where a mutex would put a contending thread to sleep for microseconds.
class SpinLock {
 public:
  explicit SpinLock(std::atomic<bool>& locked) : locked_(locked) {
    // A longer wait means that the holder was descheduled, and needs this core.
    constexpr int kSpinsBeforeYield = 4096;
    while (locked_.exchange(true, std::memory_order_acquire)) {
      for (int spins = 0; locked_.load(std::memory_order_relaxed); ++spins) {
        if (spins >= kSpinsBeforeYield) std::this_thread::yield();
      }
    }
  }
  SpinLock(const SpinLock&) = delete;
  SpinLock& operator=(const SpinLock&) = delete;
  ~SpinLock() { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& locked_;
};

void ReplaceWorst(std::span<Hit> heap, const Hit& hit) {
  std::size_t hole = 0;
  for (std::size_t child = 1; child < heap.size(); child = 2 * hole + 1) {
    child += child + 1 < heap.size() && heap[child] < heap[child + 1] ? 1 : 0;
    if (!(hit < heap[child])) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = hit;
}

}  // namespace

void TopK::Reset(std::size_t k, float limit, std::span<const RowId> excluded) {
  // k may be far more than the rows that will be offered.
  constexpr std::size_t kMostReserved = 128;
  excluded_ = excluded;
  set_capacity(k + excluded.size());
  set_limit(limit);
  hits_.clear();
  hits_.reserve(std::min(k, kMostReserved));
}

void TopK::Offer(std::span<const Hit> hits) {
  if (hits.empty()) return;
  const SpinLock lock(locked_);
  for (const Hit& hit : hits) {
    if (hit.distance > limit() || std::ranges::binary_search(excluded_, hit.row)) continue;
    if (hits_.size() < k()) {
      hits_.push_back(hit);
      if (hits_.size() == k()) std::ranges::make_heap(hits_, std::less());
    } else if (hit < hits_.front()) {
      ReplaceWorst(hits_, hit);
    }
  }
  if (hits_.size() == k()) set_limit(hits_.front().distance);
}

std::vector<Hit> TopK::TakeSorted() {
  std::ranges::sort(hits_, std::less());
  return std::exchange(hits_, {});
}

void RangeCollector::Reset(std::size_t fewest, std::size_t most, float radius,
                           std::span<const RowId> excluded) {
  nearest_.Reset(fewest, kNoLimit, excluded);
  within_.Reset(most, radius, excluded);
  set_capacity(within_.capacity());
  set_limit(kNoLimit);
}

void RangeCollector::Offer(std::span<const Hit> hits) {
  if (hits.empty()) return;
  const SpinLock lock(locked_);
  nearest_.Offer(hits);
  within_.Offer(hits);
  set_limit(std::max(nearest_.limit(), within_.limit()));
}

}  // namespace lakesift
