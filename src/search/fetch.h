// Builds a search's result from lists of scored rows. It knows no metric, so the scores may come
// from anywhere.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/table_snapshot.h"

namespace lakesift {

struct ScoredRow {
  RowId row;
  float score = 0;     // Higher is better.
  float distance = 0;  // For the column `_distance`.
};

// For each query, its rows, best first.
using ScoredLists = std::vector<std::vector<ScoredRow>>;

// The columns that `select` names, with null for `_distance`. Throws kInvalidArgument for a name
// that is unknown or given twice.
std::vector<const Field*> ResolveSelect(const Schema& schema,
                                        const std::optional<std::vector<std::string>>& select);

// Gives the values of some columns in some rows, which may repeat and come in any order.
using ColumnFetcher = std::function<arrow::ChunkedArrayVector(std::span<const Field* const> fields,
                                                              std::span<const RowId> rows)>;

// The result's columns are `_query` for a batch, then the selected ones, then `_score`.
std::shared_ptr<arrow::Table> MakeResultTable(std::span<const Field* const> selected, bool batch,
                                              const ScoredLists& lists, const ColumnFetcher& take);

}  // namespace lakesift
