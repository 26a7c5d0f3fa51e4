// Measures the default search against exact search, with stored vectors or the caller's as queries.
#pragma once

#include <cstdint>

#include "filter/where.h"
#include "lakesift/check.h"

namespace lakesift {

struct Measurement {
  std::int64_t queries = 0;
  std::int64_t queries_from_allowed_rows = 0;
  std::int64_t rows_allowed = 0;
  double recall = 0;              // The mean over the queries.
  double recall_error = 0;        // Its standard error.
  double worst_tenth_recall = 0;  // The mean over the worst tenth of the queries, rounded up.
  double lowest_recall = 0;
  // Of single queries with a warm cache, the filter's evaluation included.
  double median_ms = 0;
  double p95_ms = 0;
  double exact_median_ms = 0;
};

// Throws kInvalidArgument unless `vectors` could be searched for in the column.
void CheckQueryVectors(const TableSnapshot& snapshot, const Field& field, const Queries& vectors,
                       Context& context);

// Queries are drawn from the rows that pass the filter, and from the others once those run out. The
// same table and filter give the same queries. Throws kInvalidArgument if no row has a vector.
Measurement MeasureSearch(const TableSnapshot& snapshot, const Field& field,
                          const CheckOptions& options, const PreparedFilter* prepared,
                          Context& context);

}  // namespace lakesift
