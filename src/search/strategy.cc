#include "search/strategy.h"

#include <algorithm>
#include <atomic>
#include <cmath>

namespace lakesift {
namespace {

// The rows of the shards that queries have searched without calibration, once for each query.
struct UncalibratedWork {
  std::unique_ptr<std::atomic<std::int64_t>> rows = std::make_unique<std::atomic<std::int64_t>>(0);

  static std::size_t bytes() { return 0; }
};

// Why scoring every allowed row costs no more than choosing among lists, if so.
std::string_view WhyEveryList(const SearchPlan& plan, const SearchScope& scope) {
  const auto rows = static_cast<std::size_t>(scope.indexed_rows);
  if (plan.exact) return "an exact search was asked for";
  if (scope.cell_count <= 8 * scope.groups.size())
    return "the shards have too few lists for probing to save work";
  if (plan.k >= rows / 16) return "k is a large share of the allowed rows";
  // Probing first measures every centroid, and has steps of its own that cost about this much.
  constexpr std::size_t kProbingBytes = 256 << 10;
  if (rows <=
      2 * std::size_t{scope.cell_count} + kProbingBytes / (sizeof(float) * plan.dimension + 64)) {
    return "scoring the few allowed rows costs less than ranking and probing the lists";
  }
  return {};
}

// Probing costs about as much for each cell, in ranking it and in the share that is visited, as
// scanning this many gathered rows.
bool GatheringPays(const SearchPlan& plan, const SearchScope& scope) {
  constexpr std::int64_t kRowsPerCell = 32;
  const auto bytes = scope.indexed_rows * static_cast<std::int64_t>(5 * plan.dimension + 12);
  return scope.reused && scope.compressed_shards == 0 &&
         scope.indexed_rows <= scope.shard_rows / 4 &&
         scope.indexed_rows <= kRowsPerCell * scope.cell_count &&
         bytes <= Cache::Global().capacity() / 16;
}

std::shared_ptr<const GatheredRows> Gather(const SearchScope& scope, Context& context) {
  if (!scope.id) return std::make_shared<const GatheredRows>(scope, context);
  return Cache::Global().GetOrLoad<GatheredRows>({*scope.id},
                                                 [&] { return GatheredRows(scope, context); });
}

bool CalibrationPays(const VectorColumn& column, const SearchScope& scope, std::size_t query_count,
                     bool commit) {
  const auto work = Cache::Global().GetOrLoad<UncalibratedWork>({column.shards_id},
                                                                [] { return UncalibratedWork(); });
  // A query without calibration reads at least a sixteenth of its shards, and calibration reads
  // them all. Where they fit, that also fills the cache, which the queries would go on to do
  // anyway.
  const std::int64_t price =
      column.shard_rows * (column.shard_bytes <= Cache::Global().capacity() ? 8 : 32);
  const std::int64_t added =
      scope.shard_rows * static_cast<std::int64_t>(std::min<std::size_t>(query_count, 1 << 16));
  if (!commit) return *work->rows + added >= price;
  // Of several threads that reach the price at once, one calibrates and the others search on.
  return (*work->rows += added) >= price && work->rows->exchange(0) >= price;
}

}  // namespace

std::size_t DoublingDepth(std::size_t k, double recall) {
  constexpr double kMostFollowed = 1e9;
  return std::max(k,
                  static_cast<std::size_t>(std::min(std::round(4 / (1 - recall)), kMostFollowed)));
}

Strategy ChooseStrategy(const SearchPlan& plan, const SearchScope& scope, std::size_t query_count,
                        bool commit, Context& context) {
  const VectorColumn& column = *plan.column;
  Strategy strategy;
  const auto choose = [&](Strategy::Kind kind, std::string_view reason) {
    strategy.kind = kind;
    strategy.reason = reason;
    return strategy;
  };
  if (scope.shards.empty())
    return choose(Strategy::Kind::kEveryList, "no index is searched for the allowed rows");
  if (plan.nprobe) return choose(Strategy::Kind::kFixedProbes, "nprobe was given");
  if (GatheringPays(plan, scope)) {
    if (commit) strategy.gathered = Gather(scope, context);
    return choose(Strategy::Kind::kEveryList,
                  "many queries share few allowed rows, which are copied side by side");
  }
  if (const auto reason = WhyEveryList(plan, scope); !reason.empty())
    return choose(Strategy::Kind::kEveryList, reason);

  strategy.recall = scope.compressed_shards > 0 ? (1 + plan.recall) / 2 : plan.recall;
  strategy.calibration = Cache::Global().Find<Calibration>({column.shards_id});
  if (strategy.calibration == nullptr && CalibrationPays(column, scope, query_count, commit)) {
    if (!commit)
      return choose(Strategy::Kind::kCalibrated,
                    "calibrating the index now costs less than searching on without");
    strategy.calibration =
        Cache::Global().Insert({column.shards_id}, Calibration::Measure(column, context));
  }
  if (strategy.calibration != nullptr) {
    if (const auto reach = strategy.calibration->ReachFor(plan.k, strategy.recall)) {
      strategy.reach = *reach;
      return choose(Strategy::Kind::kCalibrated, "the index is calibrated against exact answers");
    }
  }
  if (DoublingDepth(plan.k, strategy.recall) >= static_cast<std::size_t>(scope.indexed_rows) / 32) {
    return choose(Strategy::Kind::kEveryList,
                  "without calibration, probing would visit most of the few allowed rows");
  }
  return choose(Strategy::Kind::kDoubling,
                strategy.calibration == nullptr
                    ? "too few searches so far to pay for calibrating the index"
                    : "the calibration's sample is too small to vouch for this recall");
}

}  // namespace lakesift
