#include "table/column_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "format/parquet_column.h"
#include "io/thread_pool.h"
#include "table/arrays.h"
#include "table/cast.h"
#include "table/source_chunks.h"

namespace lakesift {

std::shared_ptr<arrow::Array> DecodeChunk(const ColumnChunk& chunk, const Field& field,
                                          Context& context) {
  const ColumnSource& source = *chunk.source;
  if (chunk.pages == nullptr) {
    return Repeat(source.stats.constant ? source.stats.min : Value(), field.type,
                  chunk.rows.size());
  }
  const RowId origin = source.file->rows.begin;
  return CastArray(chunk.pages->Read({chunk.rows.begin - origin, chunk.rows.end - origin}, context),
                   source.stored_field->type, field.type,
                   fmt::format("{}: column \"{}\"", source.file->file.path(), field.name));
}

std::vector<ColumnChunk> ChunksOf(const TableSnapshot& snapshot, const Field& field,
                                  const RowSet& wanted, Context& context) {
  const RowRange bounds = wanted.Bounds();
  const std::span<const ColumnSource> all = snapshot.SourcesOf(field);
  const CacheOwner field_id = IdOf(field);
  std::vector<const ColumnSource*> sources;
  std::vector<std::optional<SourceChunks>> opened;
  std::vector<std::size_t> unopened;
  for (auto source = std::ranges::upper_bound(all, bounds.begin, {},
                                              [](const ColumnSource& s) { return s.rows.end; });
       source != all.end() && source->rows.begin < bounds.end; ++source) {
    if (!wanted.Intersects(source->rows)) continue;
    sources.push_back(&*source);
    opened.push_back(SourceChunks::Find(snapshot, *source, field_id));
    if (!opened.back()) unopened.push_back(opened.size() - 1);
  }
  ParallelFor(unopened.size(), [&](std::size_t i) {
    opened[unopened[i]] = SourceChunks::Open(snapshot, *sources[unopened[i]], field_id, context);
  });

  std::vector<ColumnChunk> chunks;
  for (const std::optional<SourceChunks>& source : opened) {
    const RowRange rows = source.value().source().rows.Intersect(bounds);
    for (RowId row = rows.begin; row < rows.end;) {
      ColumnChunk chunk = source.value().ChunkAt(row);
      row = chunk.rows.end;
      if (wanted.Intersects(chunk.rows)) chunks.push_back(std::move(chunk));
    }
  }
  return chunks;
}

std::shared_ptr<arrow::Array> ReadChunk(const ColumnChunk& chunk, const Field& field,
                                        Context& context) {
  context.NoteColumn(field.name);
  const auto load = [&] { return CachedChunk{DecodeChunk(chunk, field, context)}; };
  return Cache::Global().GetOrLoad<CachedChunk>({chunk.id}, load)->array;
}

}  // namespace lakesift
