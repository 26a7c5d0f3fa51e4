#include "table/column_reader.h"

#include <arrow/array.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "base/row_ranges.h"
#include "format/column_file.h"
#include "io/thread_pool.h"
#include "table/arrays.h"
#include "table/cast.h"
#include "table/open_column_file.h"
#include "table/source_chunks.h"

namespace lakesift {
namespace {

// Decodes the span of `rows`, or where that fails on a row between them, the spans of their halves.
void DecodeAround(ColumnChunk chunk, const Field& field, std::span<const RowId> rows,
                  arrow::ArrayVector& out, Context& context) {
  context.CheckCancelled();
  chunk.rows = {rows.front(), rows.back() + 1};
  try {
    out.push_back(SelectRows(DecodeChunk(chunk, field, context), chunk.rows, rows));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported || chunk.rows.size() == std::ssize(rows)) throw;
    DecodeAround(chunk, field, rows.first(rows.size() / 2), out, context);
    DecodeAround(chunk, field, rows.subspan(rows.size() / 2), out, context);
  }
}

// The pieces with wanted rows, if fetching those costs under half as much as the remote chunk.
std::vector<ColumnChunk> CheaperPieces(const SourceChunks& source, const ColumnChunk& chunk,
                                       const RowSet& wanted) {
  if (!IsRemote(chunk) || IsCached(chunk) || 2 * wanted.CountIn(chunk.rows) > chunk.rows.size())
    return {};
  std::vector<ColumnChunk> pieces = source.PiecesFor(wanted.Ids(chunk.rows));
  std::int64_t cost = 0;
  for (const ColumnChunk& piece : pieces) cost += FetchCost(piece);
  if (2 * cost > FetchCost(chunk)) pieces.clear();
  return pieces;
}

}  // namespace

std::shared_ptr<arrow::Array> DecodeChunk(const ColumnChunk& chunk, const Field& field,
                                          Context& context) {
  const ColumnSource& source = *chunk.source;
  if (chunk.column_file == nullptr) {
    return Repeat(source.stats.constant ? source.stats.min : Value(), field.type,
                  chunk.rows.size());
  }
  const RowId origin = source.file->rows.begin;
  return CastArray(
      chunk.column_file->Read({chunk.rows.begin - origin, chunk.rows.end - origin}, context),
      source.stored_field->type, field.type,
      fmt::format("{}: column \"{}\"", source.file->file.path(), field.name));
}

std::vector<ColumnChunk> ChunksOf(const TableSnapshot& snapshot, const Field& field,
                                  const RowSet& wanted, Context& context) {
  const RowRange bounds = wanted.Bounds();
  const CacheOwner field_id = IdOf(field);
  std::vector<const ColumnSource*> sources;
  std::vector<std::optional<SourceChunks>> opened;
  std::vector<std::size_t> unopened;
  ForEachHolding(snapshot.SourcesIn(field, bounds), wanted, [&](const ColumnSource& source) {
    sources.push_back(&source);
    opened.push_back(SourceChunks::Find(snapshot, source, field_id));
    if (!opened.back()) unopened.push_back(opened.size() - 1);
  });
  ParallelFor(unopened.size(), [&](std::size_t i) {
    opened[unopened[i]] = SourceChunks::Open(snapshot, *sources[unopened[i]], field_id, context);
  });

  std::vector<ColumnChunk> chunks;
  for (const std::optional<SourceChunks>& source : opened) {
    const RowRange rows = source.value().source().rows.Intersect(bounds);
    for (RowId row = rows.begin; row < rows.end;) {
      ColumnChunk chunk = source.value().ChunkAt(row);
      row = chunk.rows.end;
      if (!wanted.Intersects(chunk.rows)) continue;
      std::vector<ColumnChunk> pieces = CheaperPieces(source.value(), chunk, wanted);
      if (pieces.empty()) chunks.push_back(std::move(chunk));
      std::ranges::move(pieces, std::back_inserter(chunks));
    }
  }
  return chunks;
}

std::optional<std::int64_t> CostToRead(const TableSnapshot& snapshot, const Field& field,
                                       const RowSet& wanted, Context& context) {
  std::vector<const DataFile*> files;
  ForEachHolding(snapshot.SourcesIn(field, wanted.Bounds()), wanted,
                 [&](const ColumnSource& source) {
                   if (source.file != nullptr) files.push_back(source.file);
                 });
  std::atomic<bool> is_known = true;
  ParallelFor(files.size(), [&](std::size_t i) {
    const DataFile& file = *files[i];
    if (!OpensByMetadata(file.format, file.file, file.schema->fields.size(), context))
      is_known = false;
  });
  if (!is_known) return std::nullopt;
  std::int64_t cost = 0;
  for (const ColumnChunk& chunk : ChunksOf(snapshot, field, wanted, context))
    cost += IsRemote(chunk) && !IsCached(chunk) ? FetchCost(chunk) : 0;
  return cost;
}

std::shared_ptr<arrow::Array> ReadChunk(const ColumnChunk& chunk, const Field& field,
                                        Context& context) {
  context.NoteColumn(field.name);
  const auto load = [&] { return CachedChunk{DecodeChunk(chunk, field, context)}; };
  return Cache::Global().GetOrLoad<CachedChunk>({chunk.id}, context, load)->array;
}

bool MayHaveValues(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                   Context& context) {
  const auto any_in = [&](const RowSet& some) {
    return std::ranges::any_of(ChunksOf(snapshot, field, some, context), [&](const auto& chunk) {
      context.CheckCancelled();
      const auto values = DecodeChunk(chunk, field, context);
      return std::ranges::any_of(
          some.Ids(chunk.rows), [&](RowId row) { return values->IsValid(row - chunk.rows.begin); });
    });
  };
  if (rows.empty()) return false;
  try {
    // The newest row first, which spares opening every file.
    const RowId end = rows.Bounds().end;
    return any_in(RowSet({RowId{end.value - 1}, end})) || any_in(rows);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported && error.kind() != ErrorKind::kCorrupt) throw;
    return true;
  }
}

std::shared_ptr<arrow::Array> ReadChunkRows(const ColumnChunk& chunk, const Field& field,
                                            std::span<const RowId> rows, Context& context) {
  try {
    return SelectRows(ReadChunk(chunk, field, context), chunk.rows, rows);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
  }
  arrow::ArrayVector parts;
  DecodeAround(chunk, field, rows, parts, context);
  std::vector<ArraySlice> slices;
  for (const auto& part : parts) slices.push_back({part->data().get(), 0, part->length()});
  return Gather(parts.front()->type(), slices).front();
}

}  // namespace lakesift
