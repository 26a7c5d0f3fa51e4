// Runs one call's searches on this process's threads, with the whole snapshot as its one part.
#pragma once

#include "search/search.h"

namespace lakesift {

class LocalRunner final : public SearchRunner {
 public:
  // `prepared` holds the rows of the call's `where.filter`, or is null.
  LocalRunner(const TableSnapshot& snapshot, const PreparedFilter* prepared, Context& context)
      : SearchRunner(snapshot, prepared != nullptr ? &prepared->report : nullptr, context),
        prepared_(prepared) {}

  std::shared_ptr<const VectorColumn> OpenColumn(const Field& field) override;
  std::vector<PartResult> SearchParts(std::span<const RouteBatch> routes,
                                      const PartRequest& request) override;
  arrow::ChunkedArrayVector Fetch(std::span<const Field* const> fields,
                                  std::span<const RowId> rows) override;

 private:
  const PreparedFilter* prepared_;
  std::optional<RowSet> shared_rows_;
};

}  // namespace lakesift
