// Reads any rows of one column of an ORC file, decoding only their row groups.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "format/column_file.h"
#include "format/orc/stripe_index.h"
#include "format/tiling.h"

namespace lakesift {

// A piece is a row group of the row index, or a stripe that has none. One that is larger than a
// chunk should be is cut up where a read can skip to its middle: in a local file, compressed with
// zstd or not at all, and mostly of floats or strings.
class OrcColumn final : public ColumnFile {
 public:
  // Reads the footers, through the cache, and the column's row indexes.
  OrcColumn(const StoredColumn& column, Context& context);

  bool is_absent() const override { return nodes_.empty(); }
  FileRange ChunkAt(std::int64_t position) const override { return tiling_.ChunkAt(position); }
  FileRange PieceAt(std::int64_t position) const override { return tiling_.PieceAt(position); }
  double bytes_per_row() const override { return bytes_per_row_; }
  std::shared_ptr<arrow::Array> Read(FileRange rows, Context& context) const override;
  std::vector<ByteRange> RangesOf(FileRange rows) const override;
  std::size_t bytes() const override;

 private:
  const StripeIndex& StripeOf(FileRange rows) const;
  void Tile(const StripeIndex& stripe);

  File file_;
  Field field_;
  std::vector<Field> parents_;
  std::string subject_;  // For errors.
  OrcCompression compression_;
  bool has_local_instants_ = false;
  std::vector<OrcNode> nodes_;
  std::vector<StripeIndex> stripes_;
  Tiling tiling_;
  double bytes_per_row_ = 0;
};

}  // namespace lakesift
