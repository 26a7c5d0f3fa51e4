#include "search/table_route.h"

#include <algorithm>

#include "table/column_reader.h"

namespace lakesift {
namespace {

// More rows are left to the index whatever they cost once, since it is faster when warm.
constexpr std::int64_t kMostRows = 1 << 15;
constexpr std::int64_t kIndexedRowsPerAllowedRow = 8;
constexpr std::int64_t kIndexBytesPerTableByte = 5;
constexpr std::int64_t kRoundTrips = 2;  // Footers, and then pages.

// From the row ids alone, if the pages are as small as lakesift writes them.
std::int64_t LeastCost(const RowSet& rows, std::size_t dimension) {
  constexpr std::int64_t kSmallPageBytes = 32 << 10;
  const auto row_bytes = static_cast<std::int64_t>(dimension * sizeof(float));
  std::int64_t cost = 0;
  RowId read_up_to;
  for (const RowRange run : rows.Ranges()) {
    const std::int64_t gap_bytes = std::min(run.begin - read_up_to, kSmallPageBytes) * row_bytes;
    cost += std::min(gap_bytes, kSmallPageBytes) + run.size() * row_bytes;
    read_up_to = run.end;
  }
  return cost;
}

}  // namespace

bool PrefersTable(const TableSnapshot& snapshot, const SearchPlan& plan, const IndexOpener& index,
                  const RowSet& allowed, Context& context) {
  const ShardList& shards = plan.column->shards;
  // `nprobe` and unrefined estimates ask for the index's own answer.
  if (!index.is_cold() || plan.shard_use == ShardUse::kNone || plan.nprobe ||
      plan.returns_estimates ||
      allowed.size() > std::min(kMostRows, shards.rows / kIndexedRowsPerAllowedRow)) {
    return false;
  }
  const RowSet indexed = allowed & shards.served;
  if (indexed.empty()) return false;
  // The index's cost is mostly requests, so it may well take the fewer bytes.
  const std::int64_t budget =
      std::min(index.ColdCost(indexed) - kRoundTrips * kRoundTripCostBytes,
               std::max(shards.file_bytes / kIndexBytesPerTableByte, kRoundTripCostBytes));
  if (LeastCost(indexed, plan.dimension) > budget) return false;
  const std::optional<std::int64_t> cost =
      CostToRead(snapshot, plan.column->field, indexed, context);
  return cost && *cost <= budget;
}

}  // namespace lakesift
