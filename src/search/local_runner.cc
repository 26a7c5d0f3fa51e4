#include "search/local_runner.h"

#include "search/explain.h"

namespace lakesift {

std::shared_ptr<const VectorColumn> LocalRunner::OpenColumn(const Field& field) {
  return VectorColumn::Of(snapshot(), field, context());
}

PartResult LocalRunner::SearchParts(const SearchPlan& plan, QueryVectors queries,
                                    const PartRequest& request) {
  const SnapshotPart whole{snapshot(), {{0}, {kRowIdLimit}}, prepared_};
  return SearchPart(whole, plan, queries, request, clock(), context());
}

arrow::ChunkedArrayVector LocalRunner::Fetch(std::span<const Field* const> fields,
                                             std::span<const RowId> rows) {
  auto columns = TakeColumns(snapshot(), fields, rows, context());
  clock().End("fetch");
  return columns;
}

void LocalRunner::Complete(SearchTrace& trace) {
  if (prepared_ != nullptr) trace.prepared = &prepared_->report;
}

}  // namespace lakesift
