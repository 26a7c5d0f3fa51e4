#include "ivf/strategy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lakesift {
namespace {

using Kind = Strategy::Kind;

// A recall target needs several lists of each shard, so with no more than these it saves nothing.
constexpr std::size_t kTooFewLists = 8;
// As kAllowedRowsPerResult, for the rows that kDoubling watches: its last round doubles the work
// for nothing.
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

constexpr std::string_view kLargeK = "k is a large share of the allowed rows";
constexpr std::string_view kFewRows =
    "scoring the few allowed rows costs less than ranking and probing the lists";

// Why scoring every allowed row costs no more than choosing among lists, if so.
std::string_view WhyEveryList(const IndexParams& params, const CellSet& cells) {
  const auto rows = static_cast<std::size_t>(cells.allowed_rows);
  if (params.exact) return "an exact search was asked for";
  if (cells.has_diskann) return "a DiskANN index has no lists to choose among";
  if (cells.cell_count <= kTooFewLists * cells.groups.size())
    return "the shards have too few lists for probing to save work";
  if (params.likely_k() >= rows / kAllowedRowsPerResult) return kLargeK;
  const std::size_t row_bytes = sizeof(float) * params.dimension + kRowOverheadBytes;
  if (rows <= kRankingRowsPerCell * cells.cell_count + kProbingOverheadBytes / row_bytes)
    return kFewRows;
  // A long vector can be the best for a query from which its centroid points away.
  if (params.metric == Metric::kInnerProduct)
    return "the index has no codes yet, and its centroids alone do not bound inner products";
  return {};
}

}  // namespace

bool CanGather(std::int64_t rows, std::int64_t all_rows, std::size_t dimension) {
  // A float and an 8-bit code for each dimension, the row's id, and the two terms of its bound.
  const std::size_t row_bytes =
      (sizeof(float) + 1) * dimension + sizeof(LocalId) + 2 * sizeof(float);
  return rows <= all_rows / kRowsPerGatheredRow &&
         rows * static_cast<std::int64_t>(row_bytes) <=
             Cache::Global().capacity() / kCacheBytesPerGatheredByte;
}

Strategy ChooseStrategy(const IndexParams& params, const CellSet& cells,
                        std::optional<EveryRowReason> every_row) {
  if (cells.shards.empty()) return {Kind::kEveryList, "no index is searched for the allowed rows"};
  if (params.nprobe) return {Kind::kFixedProbes, "nprobe was given"};
  if (cells.reuse != Reuse::kNone && cells.compressed_shards == 0 &&
      (every_row == EveryRowReason::kFewRows ||
       cells.allowed_rows <= kGatheredRowsPerCell * cells.cell_count) &&
      CanGather(cells.allowed_rows, cells.rows, params.dimension)) {
    return {Kind::kGathered, "many queries share few allowed rows, which are copied side by side"};
  }
  if (every_row)
    return {Kind::kEveryList, every_row == EveryRowReason::kFewRows ? kFewRows : kLargeK};
  if (const std::string_view reason = WhyEveryList(params, cells); !reason.empty())
    return {Kind::kEveryList, reason};

  // With estimates, probing and refining each get half of the tolerated misses.
  const double recall = cells.compressed_shards > 0 ? (1 + params.recall) / 2 : params.recall;
  if (DoublingDepth(params.likely_k(), recall) >=
      static_cast<std::size_t>(cells.allowed_rows) / kAllowedRowsPerWatchedRow) {
    return {Kind::kEveryList, "without codes, probing would visit most of the few allowed rows"};
  }
  return {Kind::kDoubling, "the index has no companion files, and no codes are derived yet",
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
