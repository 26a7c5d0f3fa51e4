#include "search/result_table.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <arrow/table.h>

#include <algorithm>

#include "base/errors.h"
#include "base/scratch.h"
#include "io/thread_pool.h"
#include "table/column_reader.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

template <typename T>
std::shared_ptr<arrow::ChunkedArray> ToColumn(std::vector<T> values) {
  using Array = typename arrow::CTypeTraits<T>::ArrayType;
  const auto length = std::ssize(values);
  return std::make_shared<arrow::ChunkedArray>(
      std::make_shared<Array>(length, arrow::Buffer::FromVector(std::move(values))));
}

// Ids in an index file have no checksum, so damage can make one stand twice.
void CheckDistinct(std::span<const Hit> hits, const SearchPlan& plan) {
  thread_local Scratch<RowId> scratch;
  const std::span rows(scratch.Get(hits.size()), hits.size());
  std::ranges::transform(hits, rows.begin(), &Hit::row);
  std::ranges::sort(rows);
  const auto twice = std::ranges::adjacent_find(rows);
  if (twice == rows.end()) return;
  const auto shard = std::ranges::find_if(
      plan.column->shards, [&](const ShardEntry& entry) { return entry.served.Contains(*twice); });
  LAKESIFT_CHECK(shard != plan.column->shards.end());
  throw Corrupt("{} is damaged: row {} is in two lists", shard->file.path(), twice->value);
}

// Rounding, or an estimate, can put a cosine distance outside 0 to 2. Hits that then tie go by row.
std::span<const Hit> InRange(std::span<const Hit> hits, Metric metric, std::vector<Hit>& copy) {
  if (metric != Metric::kCosine || hits.empty() ||
      (hits.front().distance >= 0 && hits.back().distance <= 2)) {
    return hits;
  }
  copy.assign(hits.begin(), hits.end());
  for (Hit& hit : copy) hit.distance = std::clamp(hit.distance, 0.0F, 2.0F);
  std::ranges::sort(copy, {}, [](const Hit& hit) { return std::pair(hit.distance, hit.row); });
  return copy;
}

}  // namespace

std::shared_ptr<arrow::Table> MakeResultTable(const TableSnapshot& snapshot, const SearchPlan& plan,
                                              std::span<const std::vector<Hit>> found, bool batch,
                                              Context& context) {
  std::size_t most = 0;
  for (const std::vector<Hit>& hits : found) most += hits.size();
  std::vector<RowId> rows;
  std::vector<std::int64_t> positions;
  std::vector<float> distances;
  std::vector<float> scores;
  rows.reserve(most);
  positions.reserve(most);
  distances.reserve(most);
  scores.reserve(most);
  constexpr std::size_t kCheckedAtOnce = 64;
  ParallelForEach(found.size(), kCheckedAtOnce,
                  [&](std::size_t q) { CheckDistinct(found[q], plan); });
  std::vector<Hit> clamped;
  for (std::size_t q = 0; q < found.size(); ++q) {
    for (const Hit& hit : InRange(found[q], plan.metric, clamped)) {
      const float score = ScoreOf(plan.metric, hit.distance);
      if (plan.min_score && score < *plan.min_score) break;
      rows.push_back(hit.row);
      positions.push_back(static_cast<std::int64_t>(q));
      distances.push_back(hit.distance);
      scores.push_back(score);
    }
  }
  context.counters.rows_fetched += std::ssize(rows);

  static const auto kQueryField = arrow::field("_query", arrow::int64(), /*nullable=*/false);
  static const auto kDistanceField =
      arrow::field("_distance", arrow::float32(), /*nullable=*/false);
  static const auto kScoreField = arrow::field("_score", arrow::float32(), /*nullable=*/false);
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  fields.reserve(plan.output.size() + 2);
  columns.reserve(plan.output.size() + 2);
  if (batch) {
    fields.push_back(kQueryField);
    columns.push_back(ToColumn(std::move(positions)));
  }
  for (const Field* field : plan.output) {
    fields.push_back(field == nullptr ? kDistanceField : ToArrowField(*field));
    columns.push_back(field == nullptr ? ToColumn(distances)
                                       : TakeRows(snapshot, *field, rows, context));
  }
  fields.push_back(kScoreField);
  columns.push_back(ToColumn(std::move(scores)));
  return arrow::Table::Make(arrow::schema(std::move(fields)), std::move(columns), std::ssize(rows));
}

}  // namespace lakesift
