#include "ivf/strategy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace lakesift {
namespace {

using Kind = Strategy::Kind;

// A recall target needs several lists of each shard, so with no more than these it saves nothing.
constexpr std::size_t kTooFewLists = 8;
// If k is one in this many allowed rows, the neighbours are spread over most lists.
constexpr std::size_t kAllowedRowsPerResult = 16;
// The same for the rows that kDoubling watches, since its last round doubles the work for nothing.
constexpr std::size_t kAllowedRowsPerWatchedRow = 32;

// What probing costs before it scores a row: as much as scoring some rows for each cell, to rank
// them, and as reading some bytes, for its rounds.
constexpr std::size_t kRankingRowsPerCell = 2;
constexpr std::size_t kProbingOverheadBytes = 256 << 10;
constexpr std::size_t kRowOverheadBytes = 64;

// Gathered rows lie end to end, so this many of them scan in the time that probing spends on a
// cell.
constexpr std::int64_t kGatheredRowsPerCell = 32;
// The copy duplicates rows, so it is kept to one in this many of the shards' rows, and to one in
// this many of the cache's bytes.
constexpr std::int64_t kRowsPerGatheredRow = 4;
constexpr std::int64_t kCacheBytesPerGatheredByte = 16;

// Why scoring every allowed row costs no more than choosing among lists, if so.
std::string_view WhyEveryList(const IndexParams& params, const CellSet& cells) {
  const auto rows = static_cast<std::size_t>(cells.allowed_rows);
  if (params.exact) return "an exact search was asked for";
  if (cells.cell_count <= kTooFewLists * cells.groups.size())
    return "the shards have too few lists for probing to save work";
  if (params.k >= rows / kAllowedRowsPerResult) return "k is a large share of the allowed rows";
  const std::size_t row_bytes = sizeof(float) * params.dimension + kRowOverheadBytes;
  if (rows <= kRankingRowsPerCell * cells.cell_count + kProbingOverheadBytes / row_bytes)
    return "scoring the few allowed rows costs less than ranking and probing the lists";
  return {};
}

bool GatheringPays(const IndexParams& params, const CellSet& cells) {
  // A float and an 8-bit code for each dimension, the row's id, and the two terms of its bound.
  const std::size_t row_bytes =
      (sizeof(float) + 1) * params.dimension + sizeof(LocalId) + 2 * sizeof(float);
  return cells.reuse != Reuse::kNone && cells.compressed_shards == 0 &&
         cells.allowed_rows <= cells.rows / kRowsPerGatheredRow &&
         cells.allowed_rows <= kGatheredRowsPerCell * cells.cell_count &&
         cells.allowed_rows * static_cast<std::int64_t>(row_bytes) <=
             Cache::Global().capacity() / kCacheBytesPerGatheredByte;
}

}  // namespace

std::optional<Strategy> ChooseFixedStrategy(const IndexParams& params, const CellSet& cells) {
  if (cells.shards.empty())
    return Strategy{Kind::kEveryList, "no index is searched for the allowed rows"};
  if (params.nprobe) return Strategy{Kind::kFixedProbes, "nprobe was given"};
  if (GatheringPays(params, cells)) {
    return Strategy{Kind::kGathered,
                    "many queries share few allowed rows, which are copied side by side"};
  }
  if (const auto reason = WhyEveryList(params, cells); !reason.empty())
    return Strategy{Kind::kEveryList, reason};
  return std::nullopt;
}

Strategy ChooseAdaptiveStrategy(const IndexParams& params, const CellSet& cells,
                                std::shared_ptr<const Calibration> calibration) {
  // With estimates, probing and refining each get half of the tolerated misses.
  const double recall = cells.compressed_shards > 0 ? (1 + params.recall) / 2 : params.recall;
  if (const auto reach = calibration ? calibration->ReachFor(params.k, recall) : std::nullopt) {
    return {Kind::kCalibrated, "the index is calibrated against exact answers", recall,
            std::move(calibration), *reach};
  }
  if (DoublingDepth(params.k, recall) >=
      static_cast<std::size_t>(cells.allowed_rows) / kAllowedRowsPerWatchedRow) {
    return {Kind::kEveryList,
            "without calibration, probing would visit most of the few allowed rows"};
  }
  return {Kind::kDoubling,
          calibration ? "the calibration's sample is too small to vouch for this recall"
                      : "too few searches so far to pay for calibrating the index",
          recall};
}

std::size_t DoublingDepth(std::size_t k, double recall) {
  // With fewer, one lucky round would pass for the end of the neighbours.
  constexpr double kToleratedRows = 4;
  constexpr double kMostWatched = 1e9;  // For a recall so near to 1 that the count overflows.
  const double watched = std::min(std::round(kToleratedRows / (1 - recall)), kMostWatched);
  return std::max(k, static_cast<std::size_t>(watched));
}

StrategyReport Describe(const Strategy& strategy, const IndexParams& params) {
  const std::string reason(strategy.reason);
  switch (strategy.kind) {
    case Kind::kFixedProbes:
      return {"nprobe",
              fmt::format("probe {} lists of each shard, and more only to reach k rows",
                          params.nprobe.value_or(0)),
              reason};
    case Kind::kCalibrated:
      return {
          "calibrated",
          fmt::format("probe the best lists of all shards until recall {} is met", params.recall),
          reason, /*needs_many_rows=*/true};
    case Kind::kDoubling:
      return {
          "doubling",
          fmt::format("probe twice as many lists until they add too little to matter to recall {}",
                      params.recall),
          reason, /*needs_many_rows=*/true};
    case Kind::kEveryList:
    case Kind::kGathered:
      break;
  }
  return {.reason = reason};
}

}  // namespace lakesift
