#include "indexing/chunk_batches.h"

#include <arrow/array.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "io/thread_pool.h"
#include "table/column_reader.h"

namespace lakesift {

void ForEachChunk(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                  Caching caching, const std::function<void(RowRange, const arrow::Array&)>& visit,
                  Context& context) {
  const auto read = caching == Caching::kUse ? ReadChunk : DecodeChunk;
  const std::vector<ColumnChunk> chunks = ChunksOf(snapshot, field, rows, context);
  const auto batch = static_cast<std::size_t>(ThreadCount()) * 2;
  for (std::size_t first = 0; first < chunks.size(); first += batch) {
    context.CheckCancelled();
    std::vector<std::shared_ptr<arrow::Array>> arrays(std::min(batch, chunks.size() - first));
    ParallelFor(arrays.size(),
                [&](std::size_t i) { arrays[i] = read(chunks[first + i], field, context); });
    for (std::size_t i = 0; i < arrays.size(); ++i) visit(chunks[first + i].rows, *arrays[i]);
  }
}

}  // namespace lakesift
