#include "indexing/text_index_build.h"

#include <arrow/array.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <utility>

#include "base/text.h"
#include "format/column_file.h"
#include "table/chunk_batches.h"
#include "table/column_reader.h"
#include "text/text_writer.h"

namespace lakesift {
namespace {

// Each file has BM25 statistics of its own, so fewer files rank better. But a search loads a file
// whole, and the library's queue of rows to tokenize can hold all of a shard's text if that is
// long.
constexpr double kShardRows = 1 << 20;
constexpr double kShardTextBytes = 256e6;

}  // namespace

std::int64_t CountTextShards(const TableSnapshot& snapshot, const Field& field, RowRange rows,
                             Context& context) {
  double bytes = 0;
  for (const ColumnChunk& chunk : ChunksOf(snapshot, field, RowSet(rows), context)) {
    if (chunk.column_file == nullptr) continue;
    bytes +=
        chunk.column_file->bytes_per_row() * static_cast<double>(chunk.rows.Intersect(rows).size());
  }
  const auto count = static_cast<double>(rows.size());
  return static_cast<std::int64_t>(
      std::ceil(std::clamp(bytes / kShardTextBytes, count / kShardRows, count)));
}

std::vector<NewIndexFile> BuildTextIndex(const TableSnapshot& snapshot, const Field& field,
                                         const TextOptions& options, RowRange rows, NewFiles& files,
                                         const RowsDone& advance, Context& context) {
  const RowSet live = snapshot.LiveRows(snapshot.stored_rows().Within(rows), context);
  if (live.empty()) return {};
  TextWriter writer(options);
  const auto add_chunk = [&](RowRange chunk_rows, const arrow::Array& array) {
    const auto& texts = static_cast<const arrow::StringArray&>(array);
    for (const RowId row : live.Ids(chunk_rows)) {
      context.CheckCancelled();
      const std::int64_t at = row - chunk_rows.begin;
      if (texts.IsValid(at)) writer.Add(row - rows.begin, texts.GetView(at));
    }
    if (advance) advance(chunk_rows.Intersect(rows).size());
  };
  ForEachChunk(snapshot, field, live, Caching::kBypass, add_chunk, context);

  const std::string name = fmt::format("{}-global-index-{}.index", kTextIndexKind, NewUuid());
  const std::unique_ptr<OutputStream> out = files.Create("index/" + name);
  std::move(writer).Finish([&](std::string_view bytes) {
    context.CheckCancelled();
    out->Write(bytes);
  });
  const std::int64_t size = out->size();
  out->Close();
  // As in Paimon, the count includes the rows whose text is NULL.
  return {{std::string(kTextIndexKind), name, size, field.id, rows, live.size(),
           options.ToIndexMeta()}};
}

}  // namespace lakesift
