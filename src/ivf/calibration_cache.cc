#include "ivf/calibration_cache.h"

#include <algorithm>
#include <atomic>

namespace lakesift {
namespace {

// Calibration reads the whole index, and a query without it at least a sixteenth. So it costs about
// as much as this many queries: fewer if the index fits the cache, since it then also fills the
// cache, which the queries would go on to do anyway.
constexpr std::int64_t kQueriesIfCached = 8;
constexpr std::int64_t kQueriesIfUncached = 32;

// Costs are rows of shards, counted once for each query that searches them.
struct UncalibratedCost {
  std::unique_ptr<std::atomic<std::int64_t>> rows = std::make_unique<std::atomic<std::int64_t>>(0);

  static std::size_t bytes() { return 0; }
};

std::shared_ptr<const UncalibratedCost> CostSoFar(const ShardList& shards) {
  return Cache::Global().GetOrLoad<UncalibratedCost>({shards.id},
                                                     [] { return UncalibratedCost(); });
}

std::int64_t CalibrationCost(const ShardList& shards) {
  const bool fits = shards.file_bytes <= Cache::Global().capacity();
  return shards.rows * (fits ? kQueriesIfCached : kQueriesIfUncached);
}

std::int64_t SearchCost(const CellSet& searched, std::size_t query_count) {
  constexpr std::size_t kMostCounted = 1 << 16;  // Keeps the product from overflowing.
  return searched.rows * static_cast<std::int64_t>(std::min(query_count, kMostCounted));
}

}  // namespace

std::shared_ptr<const Calibration> FindCalibration(const ShardList& shards) {
  return Cache::Global().Find<Calibration>({shards.id});
}

bool IsCalibrationDue(const ShardList& shards, const CellSet& searched, std::size_t query_count) {
  return *CostSoFar(shards)->rows + SearchCost(searched, query_count) >= CalibrationCost(shards);
}

std::shared_ptr<const Calibration> CalibrateIfDue(const ShardList& shards, Metric metric,
                                                  const CellSet& searched, std::size_t query_count,
                                                  Context& context) {
  if (auto found = FindCalibration(shards)) return found;
  const auto cost = CostSoFar(shards);
  const std::int64_t due = CalibrationCost(shards);
  // Of several threads that get there at once, one calibrates and the others search without.
  if ((*cost->rows += SearchCost(searched, query_count)) < due || cost->rows->exchange(0) < due)
    return nullptr;
  return Cache::Global().Insert({shards.id}, Calibration::Measure(shards, metric, context));
}

}  // namespace lakesift
