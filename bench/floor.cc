// The least work that each of the needle workload's searches needs, on arrays already in memory.
// Compiled for the machine that runs it, and called through ctypes.

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kDimension = 16;
constexpr size_t kK = 10;

struct Hit {
  float distance = std::numeric_limits<float>::infinity();
  int64_t row = -1;
};

// Best first.
using TopK = std::array<Hit, kK>;

void Offer(TopK& top, Hit hit) {
  size_t slot = kK;
  for (; slot > 0 && hit.distance < top[slot - 1].distance; --slot) {
    if (slot < kK) top[slot] = top[slot - 1];
  }
  if (slot < kK) top[slot] = hit;
}

}  // namespace

extern "C" {

// Reads every word once. `count` is a multiple of 256.
uint32_t ReadAll(const uint32_t* words, size_t count) {
  // Several streams keep more loads in flight than one does.
  constexpr size_t kStreams = 4;
  constexpr size_t kLine = 16;
  const size_t stride = count / kStreams;
  const hn::CappedTag<uint32_t, kLine> d;
  uint32_t total = 0;
#pragma omp parallel reduction(+ : total)
  {
    auto sum = hn::Zero(d);
#pragma omp for schedule(static) nowait
    for (size_t i = 0; i < stride; i += hn::Lanes(d)) {
      for (size_t s = 0; s < kStreams; ++s)
        sum = hn::Add(sum, hn::LoadU(d, words + s * stride + i));
    }
    total += hn::ReduceSum(d, sum);
  }
  return total;
}

// Writes the kK nearest of `rows` to `nearest`.
void ScoreRows(const float* base, const uint32_t* rows, size_t count, const float* query,
               int64_t* nearest) {
  constexpr size_t kAhead = 48;
  const hn::CappedTag<float, kDimension> d;
  TopK merged;
#pragma omp parallel
  {
    TopK top;
#pragma omp for schedule(static) nowait
    for (size_t i = 0; i < count; ++i) {
      hwy::Prefetch(base + rows[std::min(i + kAhead, count - 1)] * kDimension);
      const float* row = base + rows[i] * kDimension;
      auto sum = hn::Zero(d);
      for (size_t j = 0; j < kDimension; j += hn::Lanes(d)) {
        const auto difference = hn::Sub(hn::LoadU(d, row + j), hn::LoadU(d, query + j));
        sum = hn::MulAdd(difference, difference, sum);
      }
      const float distance = hn::ReduceSum(d, sum);
      if (HWY_UNLIKELY(distance < top.back().distance)) Offer(top, {distance, rows[i]});
    }
#pragma omp critical
    for (const Hit& hit : top) Offer(merged, hit);
  }
  for (size_t i = 0; i < kK; ++i) nearest[i] = merged[i].row;
}

// Counts the places that hold both the first and the last byte of `word`, the right distance
// apart: the pass that a substring search makes before it checks candidates. `text` is followed by
// at least 128 readable bytes.
size_t CountCandidates(const uint8_t* text, size_t size, const char* word) {
  const std::string_view needle(word);
  const hn::CappedTag<uint8_t, 64> d;
  const auto first = hn::Set(d, static_cast<uint8_t>(needle.front()));
  const auto last = hn::Set(d, static_cast<uint8_t>(needle.back()));
  size_t found = 0;
#pragma omp parallel for schedule(static) reduction(+ : found)
  for (size_t i = 0; i < size; i += hn::Lanes(d)) {
    const auto starts = hn::Eq(hn::LoadU(d, text + i), first);
    const auto ends = hn::Eq(hn::LoadU(d, text + i + needle.size() - 1), last);
    found += hn::CountTrue(d, hn::And(starts, ends));
  }
  return found;
}

}  // extern "C"
