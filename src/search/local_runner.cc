#include "search/local_runner.h"
#include "base/errors.h"
#include "table/column_reader.h"

namespace lakesift {
namespace {

// Fetching the result's columns for all likely rows saves a round trip, and wastes the requests for
// those that lose. These bound the waste.
constexpr std::size_t kMostRowsPerResult = 3;
constexpr std::size_t kMostPrefetchedValues = 128;
// What is prefetched has to stay in the cache until the result is made.
constexpr std::int64_t kLeastCacheToPrefetch = 16 << 20;

}  // namespace

std::shared_ptr<const VectorColumn> LocalRunner::OpenColumn(const Field& field) {
  return VectorColumn::Of(snapshot(), field, context());
}

std::vector<PartResult> LocalRunner::SearchParts(std::span<const RouteBatch> routes,
                                                 const PartRequest& request) {
  const SearchPlan& plan = *routes.front().plan;
  SnapshotPart whole{snapshot(), {{0}, {kRowIdLimit}}, prepared_};
  whole.shared_rows = &shared_rows_;
  const std::int64_t cache_bytes = Cache::Global().capacity();
  if (routes.front().queries.size() != 1 || plan.text || !plan.column->shards.is_remote() ||
      cache_bytes < kLeastCacheToPrefetch)
    return SearchPart(whole, routes, request, clock(), context());
  const RowPrefetch prefetch = [&](std::span<const RowId> rows) {
    if (rows.size() / kMostRowsPerResult > plan.k) return;
    std::vector<const Field*> fields = plan.selected.fields;
    std::erase(fields, nullptr);
    // One column is enough to bring the files' footers.
    if (fields.size() * rows.size() > kMostPrefetchedValues) fields.resize(1);
    TryToPrefetch([&] { TakeColumns(snapshot(), fields, rows, context()); });
  };
  whole.prefetch = &prefetch;
  return SearchPart(whole, routes, request, clock(), context());
}

arrow::ChunkedArrayVector LocalRunner::Fetch(std::span<const Field* const> fields,
                                             std::span<const RowId> rows) {
  auto columns = TakeColumns(snapshot(), fields, rows, context());
  clock().End("fetch");
  return columns;
}

}  // namespace lakesift
