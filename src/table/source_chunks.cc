#include "table/source_chunks.h"

#include <arrow/array.h>

#include <algorithm>

#include "format/column_file.h"
#include "table/arrays.h"
#include "table/file_groups.h"
#include "table/open_column_file.h"
#include "types/blob_columns.h"

namespace lakesift {
namespace {

// A column that is constant is materialised in chunks of about this size, to bound memory.
constexpr std::int64_t kConstantChunkBytes = 1 << 20;
constexpr std::int64_t kWidestScalarBytes = sizeof(Int128);

// Partition values come from the manifest, since a file need not hold them.
bool IsConstant(const ColumnSource& source) {
  return source.file == nullptr || source.stats.constant;
}

std::int64_t ConstantBytes(const ColumnSource& source) {
  const auto* text = std::get_if<std::string>(&source.stats.min);
  return kWidestScalarBytes + (text == nullptr ? 0 : std::ssize(*text));
}

// The cache holds values of a known type, and a ColumnFile's is not.
struct CachedColumnFile {
  static constexpr bool kProtected = true;

  std::size_t bytes() const { return file->bytes(); }

  std::shared_ptr<const ColumnFile> file;
};

CacheKey ColumnFileKey(const ColumnSource& source) {
  CacheOwner owner = source.file->file.id().With(source.file->schema->id);
  for (const Field* parent : source.stored_parents) owner = owner.With(parent->id);
  return {owner, source.stored_field->id, source.file->rows.size()};
}

RowRange RowsOf(const DataFile& file, FileRange range) {
  return {file.rows.begin + range.begin, file.rows.begin + range.end};
}

CacheOwner SourceId(const TableSnapshot& snapshot, const ColumnSource& source,
                    const CacheOwner& field_id) {
  return (IsConstant(source) ? snapshot.cache_owner()
                             : source.file->file.id().With(source.file->rows.begin.value))
      .With(field_id);
}

CacheOwner ChunkId(const CacheOwner& source_id, RowRange rows) {
  return source_id.With(rows.begin.value).With(rows.end.value);
}

}  // namespace

CacheOwner IdOf(const Field& field) {
  const DataType& type = field.type;
  const std::uint64_t shape = static_cast<std::uint64_t>(type.kind) |
                              (type.fixed_length ? 1U << 7 : 0) | type.precision << 8 |
                              type.scale << 16 | type.length << 24;
  CacheOwner id =
      CacheOwner{static_cast<std::uint64_t>(field.id), type.children.size()}.With(shape);
  for (const Field& child : type.children) id = id.With(child.name).With(IdOf(child));
  for (const int parent : field.parents) id = id.With(parent);
  return id;
}

SourceChunks::SourceChunks(const TableSnapshot& snapshot, const ColumnSource& source,
                           const CacheOwner& field_id,
                           std::shared_ptr<const ColumnFile> column_file)
    : source_(&source),
      id_(SourceId(snapshot, source, field_id)),
      column_file_(column_file != nullptr && column_file->is_absent() ? nullptr
                                                                      : std::move(column_file)) {}

SourceChunks SourceChunks::Open(const TableSnapshot& snapshot, const ColumnSource& source,
                                const CacheOwner& field_id, Context& context) {
  if (IsConstant(source)) return {snapshot, source, field_id, nullptr};
  const DataFile& file = *source.file;
  CheckBlobsSupported(snapshot.schema(), *source.stored_field);
  const auto open = [&] {
    const Field field = AsStoredInline(*source.stored_field);
    const StoredColumn column{file.file,      file.rows.size(),      field,
                              FieldsOf(file), source.stored_parents, &*file.schema,
                              source.stats};
    return CachedColumnFile{OpenColumnFile(file.format, column, context)};
  };
  return {snapshot, source, field_id,
          Cache::Global().GetOrLoad<CachedColumnFile>(ColumnFileKey(source), context, open)->file};
}

std::optional<SourceChunks> SourceChunks::Find(const TableSnapshot& snapshot,
                                               const ColumnSource& source,
                                               const CacheOwner& field_id) {
  if (IsConstant(source)) return SourceChunks(snapshot, source, field_id, nullptr);
  const auto cached = Cache::Global().Find<CachedColumnFile>(ColumnFileKey(source));
  if (cached == nullptr) return std::nullopt;
  return SourceChunks(snapshot, source, field_id, cached->file);
}

double SourceChunks::bytes_per_row() const {
  return column_file_ == nullptr ? static_cast<double>(ConstantBytes(*source_))
                                 : column_file_->bytes_per_row();
}

ColumnChunk SourceChunks::ChunkAt(RowId row) const {
  if (column_file_ != nullptr) {
    return Clip(RowsOf(*source_->file, column_file_->ChunkAt(row - source_->file->rows.begin)));
  }
  const std::int64_t size =
      std::max<std::int64_t>(1, kConstantChunkBytes / ConstantBytes(*source_));
  const RowId begin = source_->rows.begin + (row - source_->rows.begin) / size * size;
  return Clip({begin, begin + size});
}

ColumnChunk SourceChunks::PieceAt(RowId row) const {
  if (column_file_ == nullptr) return ChunkAt(row);
  return Clip(RowsOf(*source_->file, column_file_->PieceAt(row - source_->file->rows.begin)));
}

std::vector<ColumnChunk> SourceChunks::PiecesFor(std::span<const RowId> rows) const {
  std::vector<ColumnChunk> pieces;
  for (auto row = rows.begin(); row != rows.end();
       row = std::lower_bound(row, rows.end(), pieces.back().rows.end)) {
    pieces.push_back(PieceAt(*row));
  }
  return pieces;
}

ColumnChunk SourceChunks::Clip(RowRange rows) const {
  rows = rows.Intersect(source_->rows);
  return {rows, source_, ChunkId(id_, rows), column_file_};
}

std::size_t CachedChunk::bytes() const {
  constexpr std::size_t kAllocationsBytes = 256;  // Of the array's own objects.
  return BytesOf(*array->data()) + kAllocationsBytes;
}

bool IsCached(const ColumnChunk& chunk) {
  return Cache::Global().Find<CachedChunk>({chunk.id}) != nullptr;
}

bool IsRemote(const ColumnChunk& chunk) {
  return chunk.column_file != nullptr && chunk.source->file->file.is_remote();
}

std::int64_t DecodedBytes(const ColumnChunk& chunk) {
  return static_cast<std::int64_t>(chunk.column_file->bytes_per_row() *
                                   static_cast<double>(chunk.rows.size()));
}

std::vector<ByteRange> RangesOf(const ColumnChunk& chunk) {
  if (chunk.column_file == nullptr) return {};
  const RowId origin = chunk.source->file->rows.begin;
  return chunk.column_file->RangesOf({chunk.rows.begin - origin, chunk.rows.end - origin});
}

std::int64_t FetchCost(const ColumnChunk& chunk) {
  std::int64_t cost = 0;
  for (const ByteRange range : RangesOf(chunk)) cost += kRequestCostBytes + range.size;
  return cost;
}

std::shared_ptr<const CachedChunk> FindWholeSource(const TableSnapshot& snapshot,
                                                   const ColumnSource& source,
                                                   const CacheOwner& field_id) {
  return Cache::Global().Find<CachedChunk>(
      {ChunkId(SourceId(snapshot, source, field_id), source.rows)});
}

}  // namespace lakesift
