// Reads any rows of one column of a Parquet file, decoding only their pages.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/context.h"
#include "io/file.h"
#include "types/schema.h"

namespace arrow {
class Array;
}  // namespace arrow

namespace lakesift {

// Positions in a file, half-open.
struct FileRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  friend bool operator==(FileRange, FileRange) = default;
};

// Immutable and safe to use from many threads. Every error names the file.
class ParquetColumn {
 public:
  // Reads the footer, through the cache, and lists the column's pages. `field` has the name and
  // the type that the file was written with, and `siblings` are all the fields of that schema.
  // Throws kCorrupt unless it has `row_count` rows.
  ParquetColumn(File file, const Field& field, std::int64_t row_count, Context& context,
                std::span<const Field> siblings = {});

  // Whether the file lacks the column, whose values are then NULL. It has no chunks to read.
  bool is_absent() const;

  // The file is tiled twice, the same way every time: by chunks of a few megabytes at most, and
  // within them by pieces, the fewest rows that are worth decoding. A page that is larger than a
  // chunk should be stays whole.
  FileRange ChunkAt(std::int64_t position) const;
  FileRange PieceAt(std::int64_t position) const;
  // An estimate, once decoded.
  double bytes_per_row() const { return bytes_per_row_; }

  // `rows` is not empty and lies in one chunk. The result has the field's ToArrowType.
  std::shared_ptr<arrow::Array> Read(FileRange rows, Context& context) const;

  std::size_t bytes() const;

 private:
  struct RowGroup;
  struct Layout;

  void Tile(const RowGroup& row_group);

  File file_;
  std::shared_ptr<const Layout> layout_;
  std::vector<std::int64_t> chunk_edges_{0};
  std::vector<std::int64_t> piece_edges_{0};
  double bytes_per_row_ = 0;
};

}  // namespace lakesift
