// The interface through which a table reads its data files, whatever their format.
#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/context.h"
#include "io/file.h"
#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

// Row positions in a file, half-open.
struct FileRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  friend bool operator==(FileRange, FileRange) = default;
};

// What a table's metadata says of one column of one data file: all that a format is given to open
// it. The references are valid only while it is being opened.
struct StoredColumn {
  const File& file;
  std::int64_t row_count;  // Opening throws kCorrupt if the file has another.
  const Field& field;      // With the name and the type that the file was written with.
  // All the fields of that schema, which tell a column that the file lacks from a damaged name.
  std::span<const Field> siblings;
  // If `field` is nested: the ROWs around it, outermost first. Only its own values are read, and
  // they are NULL where one of these is. `siblings` are then those of the outermost.
  std::span<const Field* const> parents;
  const Schema* schema = nullptr;  // For the options that the file was written with.
  ColumnStats stats;               // The manifest's, as far as they are known.
};

// One column of one data file. An implementation only decodes ranges of rows: row ids, caching,
// casts to the current type and deletions are the table's work.
//
// It is immutable, is used from many threads, and may stay in the cache, so it holds no descriptor.
// Every error names the file.
class ColumnFile {
 public:
  virtual ~ColumnFile() = default;

  // Whether the file lacks the column. Its values are then NULL, and only bytes() is called.
  virtual bool is_absent() const = 0;

  // The chunk that holds a row. Chunks are the unit of scans and of caching: they partition the
  // file, the same way each time it is opened, and decode to a few megabytes where the format can.
  virtual FileRange ChunkAt(std::int64_t position) const = 0;
  // The piece that holds a row. Pieces partition the chunks, and are the unit of fetching single
  // rows: the fewest rows worth decoding, such as a page. A piece may be its whole chunk.
  virtual FileRange PieceAt(std::int64_t position) const = 0;
  // An estimate of a row's decoded size.
  virtual double bytes_per_row() const = 0;

  // `rows` is not empty and lies in one chunk. The result has the stored field's ToArrowType and
  // offset 0; a list's elements start at 0 too, and a null list has none. Kernels may read up to
  // kBufferPadding bytes past the end of its buffers (array_buffer.h). Throws kUnsupported if one
  // of the rows has a value that the Arrow type cannot hold.
  virtual std::shared_ptr<arrow::Array> Read(FileRange rows, Context& context) const = 0;

  // The parts of the file that Read would fetch, so that a caller can weigh them, or fetch those of
  // many reads together. It may leave some out.
  virtual std::vector<ByteRange> RangesOf(FileRange /*rows*/) const { return {}; }

  // The memory that this object holds, which the cache counts against its budget.
  virtual std::size_t bytes() const = 0;
};

}  // namespace lakesift
