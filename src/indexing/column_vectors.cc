#include "indexing/column_vectors.h"

#include <arrow/array.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "base/errors.h"
#include "io/thread_pool.h"
#include "table/column_reader.h"

namespace lakesift {
namespace {

Error BadVector(const Field& field, RowId row, const std::string& problem) {
  return InvalidArgument("cannot index column \"{}\": the vector of row {} (its _ROW_ID) has {}",
                         field.name, row.value, problem);
}

// Copies the vectors of `rows` to `out`, and takes the rows without one out of `rows`.
void CopyVectors(const ColumnVectors& column, RowRange chunk_rows, const arrow::ListArray& lists,
                 std::vector<RowId>& rows, float* out) {
  const auto& components = static_cast<const arrow::FloatArray&>(*lists.values());
  const bool has_null_components = components.null_count() > 0;
  if (lists.null_count() > 0) {
    std::erase_if(rows, [&](RowId row) { return lists.IsNull(row - chunk_rows.begin); });
  }
  for (const RowId row : rows) {
    const std::int64_t first = lists.value_offset(row - chunk_rows.begin);
    const std::int64_t length = lists.value_length(row - chunk_rows.begin);
    if (length != static_cast<std::int64_t>(column.dimension)) {
      throw BadVector(column.field, row,
                      fmt::format("{} components, not {}", length, column.dimension));
    }
    for (std::int64_t j = 0; has_null_components && j < length; ++j) {
      if (components.IsNull(first + j)) throw BadVector(column.field, row, "a NULL component");
    }
    const std::span<const float> vector(components.raw_values() + first, column.dimension);
    if (!AllFinite(vector)) throw BadVector(column.field, row, "a NaN or infinite component");
    std::ranges::copy(vector, out);
    if (column.metric == Metric::kCosine) Normalize({out, column.dimension});
    out += column.dimension;
  }
}

}  // namespace

StoredVectors ColumnVectors::Read(const RowSet& rows, Context& context) const {
  const std::vector<ColumnChunk> chunks = ChunksOf(snapshot, field, rows, context);
  std::vector<std::size_t> starts = {0};
  for (const ColumnChunk& chunk : chunks) {
    starts.push_back(starts.back() + rows.CountIn(chunk.rows));
  }
  StoredVectors stored{.dimension = dimension, .values = Buffer<float>(starts.back() * dimension)};
  const auto place = [&](std::size_t position) {
    return stored.values.data() + position * dimension;
  };
  std::vector<std::vector<RowId>> found(chunks.size());
  ParallelFor(chunks.size(), [&](std::size_t i) {
    context.CheckCancelled();
    const auto array = DecodeChunk(chunks[i], field, context);
    found[i] = rows.Ids(chunks[i].rows);
    CopyVectors(*this, chunks[i].rows, static_cast<const arrow::ListArray&>(*array), found[i],
                place(starts[i]));
  });

  stored.rows.reserve(starts.back());
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (stored.rows.size() != starts[i]) {
      context.CheckCancelled();
      std::memmove(place(stored.rows.size()), place(starts[i]),
                   found[i].size() * dimension * sizeof(float));
    }
    stored.rows.insert(stored.rows.end(), found[i].begin(), found[i].end());
  }
  return stored;
}

void ColumnVectors::ReadInWindows(
    const RowSet& rows, std::size_t window_bytes,
    const std::function<void(const StoredVectors&, std::int64_t)>& visit, Context& context) const {
  const auto window_rows = static_cast<std::int64_t>(window_bytes / sizeof(float) / dimension);
  const std::vector<ColumnChunk> chunks = ChunksOf(snapshot, field, rows, context);
  std::int64_t done = 0;
  for (auto chunk = chunks.begin(); chunk != chunks.end();) {
    RowSet window;
    for (; chunk != chunks.end() && window.size() < window_rows; ++chunk)
      window |= rows.Within(chunk->rows);
    done += window.size();
    visit(Read(snapshot.LiveRows(window, context), context), done);
  }
}

std::optional<std::size_t> FirstVectorLength(const TableSnapshot& snapshot, const Field& field,
                                             const RowSet& rows, Context& context) {
  for (const ColumnChunk& chunk : ChunksOf(snapshot, field, rows, context)) {
    context.CheckCancelled();
    const auto array = DecodeChunk(chunk, field, context);
    const auto& lists = static_cast<const arrow::ListArray&>(*array);
    const RowSet live = snapshot.LiveRows(rows.Within(chunk.rows), context);
    for (const RowId row : live.Ids(chunk.rows)) {
      if (lists.IsNull(row - chunk.rows.begin)) continue;
      const int length = lists.value_length(row - chunk.rows.begin);
      if (length < 1 || length > kMaxDimension) {
        throw BadVector(field, row,
                        fmt::format("{} components, not from 1 to {}", length, kMaxDimension));
      }
      return length;
    }
  }
  return std::nullopt;
}

}  // namespace lakesift
