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

struct Selection {
  // Null stands for `_distance`. They live as long as both the schema and this, or a copy of it.
  std::vector<const Field*> fields;
  std::vector<std::shared_ptr<const Field>> nested;  // Owns those that are not the schema's own.
};

// The columns that `select` names, as ResolveColumn finds them. Throws kInvalidArgument for a name
// that is unknown or given twice.
Selection ResolveSelect(const Schema& schema,
                        const std::optional<std::vector<std::string>>& select);

// Gives the values of some columns in some rows, which may repeat and come in any order.
using ColumnFetcher = std::function<arrow::ChunkedArrayVector(std::span<const Field* const> fields,
                                                              std::span<const RowId> rows)>;

// The result's columns are `_query` for a batch, then the selected ones, then `_score`.
std::shared_ptr<arrow::Table> MakeResultTable(std::span<const Field* const> selected, bool batch,
                                              const ScoredLists& lists, const ColumnFetcher& take);

}  // namespace lakesift
