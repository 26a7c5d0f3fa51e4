// How one source of a column divides into chunks, and how they are cached.
#pragma once

#include <memory>
#include <optional>

#include "table/column_reader.h"

namespace lakesift {

// A cache key for a column and its type, nested fields included. Unlike the field's id, it tells
// every NestedColumn from every other column.
CacheOwner IdOf(const Field& field);

// `field_id` is always IdOf the source's field.
class SourceChunks {
 public:
  // Throws kUnsupported if the source's file is of a format that cannot be read.
  static SourceChunks Open(const TableSnapshot& snapshot, const ColumnSource& source,
                           const CacheOwner& field_id, Context& context);
  // Like Open, but from the cache alone: nothing if the file would have to be read.
  static std::optional<SourceChunks> Find(const TableSnapshot& snapshot, const ColumnSource& source,
                                          const CacheOwner& field_id);

  const ColumnSource& source() const { return *source_; }
  double bytes_per_row() const;

  // `row` is one of the source's.
  ColumnChunk ChunkAt(RowId row) const;
  // The smallest part of that chunk that is worth decoding for the row. ReadChunk accepts it too.
  ColumnChunk PieceAt(RowId row) const;
  // The pieces that hold ascending rows.
  std::vector<ColumnChunk> PiecesFor(std::span<const RowId> rows) const;

 private:
  SourceChunks(const TableSnapshot& snapshot, const ColumnSource& source,
               const CacheOwner& field_id, std::shared_ptr<const ColumnFile> column_file);
  ColumnChunk Clip(RowRange rows) const;

  const ColumnSource* source_;
  CacheOwner id_;
  std::shared_ptr<const ColumnFile> column_file_;
};

// What ReadChunk caches under a chunk's id.
struct CachedChunk {
  std::size_t bytes() const;

  std::shared_ptr<arrow::Array> array;
};

bool IsCached(const ColumnChunk& chunk);
bool IsRemote(const ColumnChunk& chunk);
// An estimate, for a chunk that has a file.
std::int64_t DecodedBytes(const ColumnChunk& chunk);
// As ColumnFile::RangesOf.
std::vector<ByteRange> RangesOf(const ColumnChunk& chunk);
// Of reading those from remote storage, in bytes, with each request as kRequestCostBytes.
std::int64_t FetchCost(const ColumnChunk& chunk);

// All of a source's values, if the cache has them as one chunk. It takes one lookup, where finding
// the source's chunks first takes two.
std::shared_ptr<const CachedChunk> FindWholeSource(const TableSnapshot& snapshot,
                                                   const ColumnSource& source,
                                                   const CacheOwner& field_id);

}  // namespace lakesift
