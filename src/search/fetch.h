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
  float score = 0;         // Higher is better.
  float distance = 0;      // Lower is better. On a route of vectors, it is the column `_distance`.
  std::size_t origin = 0;  // RouteFuser's own.
};

// For each query, its rows, best first.
using ScoredLists = std::vector<std::vector<ScoredRow>>;

// `_distance`, or a route's own score.
struct RouteColumn {
  std::string name;
  bool is_text = false;
  std::size_t ordinal = 1;  // Among the routes of that kind.
  float ScoredRow::* value = &ScoredRow::score;
};

struct Selection {
  // Null stands for the next of `of_routes`. They live as long as both the schema and this, or a
  // copy of it.
  std::vector<const Field*> fields;
  std::vector<RouteColumn> of_routes;
  std::vector<std::shared_ptr<const Field>> nested;  // Owns those that are not the schema's own.
};

// The columns that `select` names, as ResolveColumn finds them. Throws kInvalidArgument for a name
// that is unknown or given twice.
Selection ResolveSelect(const Schema& schema,
                        const std::optional<std::vector<std::string>>& select);

// Gives the values of some columns in some rows, which may repeat and come in any order.
using ColumnFetcher = std::function<arrow::ChunkedArrayVector(std::span<const Field* const> fields,
                                                              std::span<const RowId> rows)>;

// Gives a result's row as the column's route scored it, or null if that did not find it.
using RouteValue = std::function<const ScoredRow*(const RouteColumn&, const ScoredRow&)>;

struct ResultForm {
  bool is_batch = false;
  bool is_fused = false;  // Then the columns of routes are nullable.
};

// The result's columns are `_query` for a batch, then the selected ones, then `_score`.
std::shared_ptr<arrow::Table> MakeResultTable(const Selection& selected, ResultForm form,
                                              const ScoredLists& lists, const ColumnFetcher& take,
                                              const RouteValue& in_route);

}  // namespace lakesift
