// Reads any rows of one column of a Parquet file, decoding only their pages.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/column_file.h"
#include "format/parquet/shape.h"
#include "format/tiling.h"

namespace lakesift {

// A piece is a page, or part of one that decodes to many rows or bytes. A page that is stored
// larger than a chunk should be stays whole.
class ParquetColumn final : public ColumnFile {
 public:
  // Reads the footer, through the cache, and lists the column's pages. The arguments are those of
  // a StoredColumn.
  ParquetColumn(File file, const Field& field, std::int64_t row_count, Context& context,
                std::span<const Field> siblings = {}, std::span<const Field* const> parents = {});

  // Whether the file tells where its pages are. If not, opening a column reads all of it.
  static bool HasOffsetIndex(const File& file, std::size_t columns, Context& context);
  // From the footer's key-value metadata.
  static std::optional<std::string> ReadProperty(const File& file, const std::string& key,
                                                 Context& context);

  bool is_absent() const override { return shape_.root.is_absent; }
  FileRange ChunkAt(std::int64_t position) const override { return tiling_.ChunkAt(position); }
  FileRange PieceAt(std::int64_t position) const override { return tiling_.PieceAt(position); }
  double bytes_per_row() const override { return bytes_per_row_; }
  std::shared_ptr<arrow::Array> Read(FileRange rows, Context& context) const override;
  std::vector<ByteRange> RangesOf(FileRange rows) const override;
  std::size_t bytes() const override;

 private:
  struct RowGroup {
    std::int64_t first_row = 0;
    std::vector<ParquetLeaf> leaves;
  };

  const RowGroup& RowGroupOf(FileRange rows) const;
  void Tile(const RowGroup& row_group);

  File file_;
  std::string subject_;  // For errors.
  ColumnShape shape_;
  std::vector<RowGroup> row_groups_;
  Tiling tiling_;
  double bytes_per_row_ = 0;
};

}  // namespace lakesift
