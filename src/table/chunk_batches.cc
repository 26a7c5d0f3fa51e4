#include "table/chunk_batches.h"

#include <arrow/array.h>

#include <memory>
#include <span>
#include <vector>

#include "io/thread_pool.h"
#include "table/column_reader.h"
#include "table/source_chunks.h"

namespace lakesift {
namespace {

// Two for each thread, and more if they are small, since a batch of remote ones is a round trip.
std::size_t BatchSize(std::span<const ColumnChunk> chunks) {
  constexpr std::int64_t kSmallBatchBytes = 4 << 20;
  constexpr std::size_t kMostChunks = 256;
  const auto fewest = static_cast<std::size_t>(ThreadCount()) * 2;
  std::size_t count = 0;
  for (std::int64_t bytes = 0; count < chunks.size(); ++count) {
    if (count >= fewest && (bytes >= kSmallBatchBytes || count >= kMostChunks)) break;
    const ColumnChunk& chunk = chunks[count];
    bytes += chunk.column_file != nullptr ? DecodedBytes(chunk) : chunk.rows.size();
  }
  return count;
}

}  // namespace

void ForEachChunk(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                  Caching caching, const std::function<void(RowRange, const arrow::Array&)>& visit,
                  Context& context) {
  const auto read = caching == Caching::kUse ? ReadChunk : DecodeChunk;
  const std::vector<ColumnChunk> chunks = ChunksOf(snapshot, field, rows, context);
  for (std::span rest(chunks); !rest.empty();) {
    context.CheckCancelled();
    const std::span batch = rest.first(BatchSize(rest));
    rest = rest.subspan(batch.size());
    std::vector<std::shared_ptr<arrow::Array>> arrays(batch.size());
    ParallelFor(arrays.size(), [&](std::size_t i) { arrays[i] = read(batch[i], field, context); });
    for (std::size_t i = 0; i < arrays.size(); ++i) visit(batch[i].rows, *arrays[i]);
  }
}

}  // namespace lakesift
