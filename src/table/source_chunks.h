// How one source of a column divides into chunks, and how they are cached.
#pragma once

#include <memory>
#include <optional>

#include "table/column_reader.h"

namespace lakesift {

// Stands for a field and its type, to any depth.
CacheOwner IdOf(const Field& field);

// `field_id` is always IdOf the source's field.
class SourceChunks {
 public:
  // Throws kUnsupported if the source's file is of a format that cannot be read.
  static SourceChunks Open(const TableSnapshot& snapshot, const ColumnSource& source,
                           const CacheOwner& field_id, Context& context);
  // Nothing if opening would read the file.
  static std::optional<SourceChunks> Find(const TableSnapshot& snapshot, const ColumnSource& source,
                                          const CacheOwner& field_id);

  const ColumnSource& source() const { return *source_; }
  double bytes_per_row() const;

  // `row` is one of the source's.
  ColumnChunk ChunkAt(RowId row) const;
  // The least part of that chunk which is worth decoding for the row. ReadChunk takes it too.
  ColumnChunk PieceAt(RowId row) const;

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

}  // namespace lakesift
