#include "check/recall.h"

#include <arrow/array.h>
#include <arrow/table.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

#include "base/errors.h"
#include "base/quantile.h"
#include "search/local_runner.h"
#include "search/stored_vectors.h"
#include "search/vector_column.h"
#include "table/column_reader.h"

namespace lakesift {
namespace {

struct Sample {
  std::size_t dimension = 0;
  std::vector<RowId> rows;  // Where the queries were drawn from. Empty for the caller's own.
  std::vector<float> values;

  std::size_t size() const { return values.size() / dimension; }
  Queries Query(std::size_t q) const {
    return Queries::One(std::span(values).subspan(q * dimension, dimension));
  }
  Queries All() const { return Queries::Batch(values, static_cast<std::int64_t>(dimension)); }
};

RowId RowAtRank(const RowSet& rows, std::int64_t rank) {
  const RowRange bounds = rows.Bounds();
  return {*std::ranges::partition_point(
      std::views::iota(bounds.begin.value, bounds.end.value),
      [&](std::int64_t row) { return rows.CountIn({bounds.begin, {row + 1}}) <= rank; })};
}

// Adds vectors of `rows` until the sample has `wanted`. It steps through them with a stride of
// their number divided by the golden ratio, which spreads any number of draws evenly and repeats no
// row.
void DrawQueries(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                 std::int64_t wanted, Sample& sample, Context& context) {
  const std::int64_t size = sample.dimension > 0 ? rows.size() : 0;
  auto stride = static_cast<std::int64_t>(static_cast<double>(size) / std::numbers::phi);
  while (std::gcd(stride, size) != 1) ++stride;
  constexpr std::int64_t kMostDrawsPerQuery = 1000;  // For columns that are nearly all NULL.
  std::int64_t rank = 0;
  for (std::int64_t draws = 0;
       draws < size && draws / kMostDrawsPerQuery < wanted && std::ssize(sample.rows) < wanted;
       ++draws) {
    context.CheckCancelled();
    rank = (rank + stride) % size;
    const RowId row = RowAtRank(rows, rank);
    const auto taken = TakeRows(snapshot, field, {&row, 1}, context);
    const auto& lists = static_cast<const arrow::ListArray&>(*taken->chunk(0));
    if (std::cmp_not_equal(lists.value_length(0), sample.dimension)) continue;
    if (const float* vector = UsableVector(lists, 0, sample.dimension)) {
      sample.rows.push_back(row);
      sample.values.insert(sample.values.end(), vector, vector + sample.dimension);
    }
  }
}

Sample ChooseQueries(const TableSnapshot& snapshot, const Field& field, const CheckOptions& options,
                     const RowSet& allowed, Context& context) {
  // One is drawn even beside the caller's own, to show that the column can be searched.
  const std::int64_t wanted = options.vectors ? 1 : options.queries;
  Sample drawn{.dimension = VectorColumn::Of(snapshot, field, context)->dimension.value_or(0)};
  DrawQueries(snapshot, field, allowed, wanted, drawn, context);
  if (std::ssize(drawn.rows) < wanted) {
    const RowSet others = snapshot.LiveRows(snapshot.stored_rows() - allowed, context);
    DrawQueries(snapshot, field, others, wanted, drawn, context);
  }
  if (drawn.rows.empty()) throw InvalidArgument("no row with a vector was found");
  if (!options.vectors) return drawn;
  const std::span<const float> given = options.vectors->values;
  return {.dimension = drawn.dimension, .values = {given.begin(), given.end()}};
}

// Ascending.
std::vector<float> DistancesOf(const arrow::Table& found) {
  const auto& distances = static_cast<const arrow::FloatArray&>(*found.column(0)->chunk(0));
  return {distances.raw_values(), distances.raw_values() + distances.length()};
}

// A row as near as the last exact one counts as found. The slack is for an index's own rounding.
double Recall(const std::vector<float>& found, const std::vector<float>& exact) {
  if (exact.empty()) return 1;
  const float limit = exact.back() + 1e-6F * std::abs(exact.back());
  return static_cast<double>(std::ranges::upper_bound(found, limit) - found.begin()) /
         static_cast<double>(exact.size());
}

double Mean(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

void CheckQueryVectors(const TableSnapshot& snapshot, const Field& field, const Queries& vectors,
                       Context& context) try {
  if (vectors.values.empty()) throw InvalidArgument("no query vector was given");
  Context uncounted = context.WithOwnCounters();
  LocalRunner runner(snapshot, nullptr, uncounted);
  Search(runner, vectors,
         {.where = {.row_ids = std::vector<std::int64_t>()},
          .select = std::vector<std::string>(),
          .column = field.name});
} catch (const Error& error) {
  // These are the table's faults, which the report tells of.
  if (error.kind() != ErrorKind::kCorrupt && error.kind() != ErrorKind::kUnsupported) throw;
}

Measurement MeasureSearch(const TableSnapshot& snapshot, const Field& field,
                          const CheckOptions& options, const PreparedFilter* prepared,
                          Context& context) {
  const SearchOptions search{.k = options.k,
                             .where = options.where,
                             .select = std::vector<std::string>{"_distance"},
                             .column = field.name,
                             .recall = options.recall};
  const auto exactly = [](SearchOptions exact) {
    exact.recall.reset();
    exact.exact = true;
    return exact;
  };
  const PreparedFilter allowed{.rows = AllowedRows(snapshot, options.where, prepared,
                                                   ScalarIndexUse::kWhenCheaper, context)};
  const Sample sample = ChooseQueries(snapshot, field, options, allowed.rows, context);
  const auto run = [&](const Queries& queries, const SearchOptions& how,
                       const PreparedFilter* filter) {
    LocalRunner runner(snapshot, filter, context);
    return Search(runner, queries, how);
  };

  std::vector<double> recalls;
  for (std::size_t q = 0; q < sample.size(); ++q) {
    context.ReportProgress("measuring recall", std::ssize(recalls), std::ssize(sample));
    SearchOptions others = search;
    others.where = {};
    // A drawn query would find its own row, however poor the index.
    if (!sample.rows.empty())
      others.where.predicate = fmt::format("_ROW_ID <> {}", sample.rows[q].value);
    const auto distances = [&](const SearchOptions& how) {
      return DistancesOf(*run(sample.Query(q), how, &allowed));
    };
    recalls.push_back(Recall(distances(others), distances(exactly(others))));
  }

  run(sample.All(), search, prepared);  // Warms the cache, as a stream of queries would.
  const auto time = [&](const SearchOptions& how, std::size_t count) {
    std::vector<double> millis;
    for (std::size_t q = 0; q < std::min(count, sample.size()); ++q) {
      context.CheckCancelled();
      const auto start = std::chrono::steady_clock::now();
      run(sample.Query(q), how, prepared);
      const auto taken = std::chrono::steady_clock::now() - start;
      millis.push_back(std::chrono::duration<double, std::milli>(taken).count());
    }
    return millis;
  };
  const std::vector<double> millis = time(search, sample.size());
  constexpr std::size_t kTimedExactQueries = 11;  // They all do the same work.

  const auto count = static_cast<double>(recalls.size());
  const double mean = Mean(recalls);
  std::ranges::sort(recalls);
  double squares = 0;
  for (const double recall : recalls) squares += (recall - mean) * (recall - mean);
  const auto passes = [&](RowId row) { return allowed.rows.Contains(row); };
  return {.queries = std::ssize(recalls),
          .queries_from_allowed_rows = std::ranges::count_if(sample.rows, passes),
          .rows_allowed = allowed.rows.size(),
          .recall = mean,
          .recall_error = std::sqrt(squares / std::max(count - 1, 1.0) / count),
          .worst_tenth_recall = Mean(std::span(recalls).first((recalls.size() + 9) / 10)),
          .lowest_recall = recalls.front(),
          .median_ms = Quantile(millis, 0.5),
          .p95_ms = Quantile(millis, 0.95),
          .exact_median_ms = Quantile(time(exactly(search), kTimedExactQueries), 0.5)};
}

}  // namespace lakesift
