// Runs a search on an executor. This process, the driver, reads only metadata: it sends a task for
// each part of the rows, and merges their replies.
#pragma once

#include <memory>

#include "distributed/search_split.h"
#include "search/search.h"

namespace lakesift {

class RemoteRunner final : public SearchRunner {
 public:
  // `recipe` and `prepared` are those of the call's `where.filter`: empty and null without one.
  RemoteRunner(const TableSnapshot& snapshot, const Control& control, FilterRecipe recipe,
               const FilterReport* prepared, Context& context);

  std::shared_ptr<const VectorColumn> OpenColumn(const Field& field) override;
  void PlanParts(std::span<const RouteBatch> routes) override;
  std::vector<PartResult> SearchParts(std::span<const RouteBatch> routes,
                                      const PartRequest& request) override;
  arrow::ChunkedArrayVector Fetch(std::span<const Field* const> fields,
                                  std::span<const RowId> rows) override;
  void AddExecutorReport(SearchTrace& trace) override;

 private:
  Driver driver_;
  FilterRecipe recipe_;
  SearchSplit split_;  // All of a call's searches share it, and so find the workers' caches warm.
};

}  // namespace lakesift
