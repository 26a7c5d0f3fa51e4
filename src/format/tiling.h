// Groups a column's pieces into chunks: see ColumnFile.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/errors.h"
#include "format/column_file.h"

namespace lakesift {

class Tiling {
 public:
  // Decoded. Larger chunks take fewer reads and cache entries; smaller ones spread better over
  // threads and waste less on unwanted rows.
  static constexpr double kMaxChunkBytes = 4 << 20;
  // Gives narrow columns enough chunks to keep all threads busy.
  static constexpr std::int64_t kMaxChunkRows = 128 * 1024;

  // Adds the rows up to `end`, which decode to `bytes`. They start a chunk if the last is full.
  void AddPiece(std::int64_t end, double bytes) {
    if (chunk_bytes_ > 0 &&
        (chunk_bytes_ + bytes > kMaxChunkBytes || end - chunk_edges_.back() > kMaxChunkRows)) {
      EndChunk();
    }
    chunk_bytes_ += bytes;
    piece_edges_.push_back(end);
  }

  // Also called after the last piece.
  void EndChunk() {
    chunk_edges_.push_back(piece_edges_.back());
    chunk_bytes_ = 0;
  }

  FileRange ChunkAt(std::int64_t position) const { return TileAt(chunk_edges_, position); }
  FileRange PieceAt(std::int64_t position) const { return TileAt(piece_edges_, position); }
  std::size_t bytes() const {
    return (chunk_edges_.capacity() + piece_edges_.capacity()) * sizeof(std::int64_t);
  }

 private:
  static FileRange TileAt(const std::vector<std::int64_t>& edges, std::int64_t position) {
    const auto end = std::ranges::upper_bound(edges, position);
    LAKESIFT_CHECK(end != edges.begin() && end != edges.end());
    return {end[-1], *end};
  }

  std::vector<std::int64_t> chunk_edges_{0};
  std::vector<std::int64_t> piece_edges_{0};
  double chunk_bytes_ = 0;
};

}  // namespace lakesift
