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

std::shared_ptr<arrow::Table> LocalRunner::Fetch(const SearchPlan& plan, const ScoredLists& rows) {
  const auto take = [this](std::span<const Field* const> fields, std::span<const RowId> ids) {
    return TakeColumns(snapshot(), fields, ids, context());
  };
  auto table = MakeResultTable(plan.result, rows, take, context());
  clock().End("fetch");
  return table;
}

void LocalRunner::Complete(SearchTrace& trace) {
  if (prepared_ != nullptr) trace.prepared = &prepared_->report;
}

}  // namespace lakesift
