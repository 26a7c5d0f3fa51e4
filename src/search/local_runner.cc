#include "search/local_runner.h"

namespace lakesift {

std::shared_ptr<const VectorColumn> LocalRunner::OpenColumn(const Field& field) {
  return VectorColumn::Of(snapshot(), field, context());
}

PartResult LocalRunner::SearchParts(const SearchPlan& plan, QueryBatch queries,
                                    const PartRequest& request) {
  const SnapshotPart whole{snapshot(), {{0}, {kRowIdLimit}}, prepared_};
  return SearchPart(whole, plan, queries, request, clock(), context());
}

arrow::ChunkedArrayVector LocalRunner::Fetch(std::span<const Field* const> fields,
                                             std::span<const RowId> rows) {
  auto columns = FetchColumns(snapshot(), fields, rows, context());
  clock().End("fetch");
  return columns;
}

}  // namespace lakesift
