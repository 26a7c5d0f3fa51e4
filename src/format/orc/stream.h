// Reads one of an ORC file's streams, which is a series of separately compressed blocks.
#pragma once

#include <arrow/util/compression.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/byte_reader.h"
#include "io/file.h"

namespace lakesift {

struct OrcCompression {
  enum Kind : std::uint8_t { kNone, kZlib, kSnappy, kLzo, kLz4, kZstd, kBrotli };
  static constexpr std::int64_t kBlockHeaderBytes = 3;
  // A block's header has 23 bits for its size.
  static constexpr std::int64_t kMaxBlockBytes = 1 << 23;

  // Whether a block tells its decompressed size, so that it can be skipped unread.
  bool skips_cheaply() const { return kind == kNone || kind == kZstd; }

  Kind kind = kNone;
  std::int64_t block_bytes = 256 << 10;  // The most that a block decompresses to.
};

// A cursor over the decompressed bytes. It reads a block only when it is needed, and throws
// kCorrupt at the end of its range. Outputs grow only by bytes that exist.
class OrcStream {
 public:
  // `range` starts at a block. The reader must outlive the stream.
  OrcStream(const FileReader& reader, OrcCompression compression, ByteRange range);

  std::uint8_t ReadByte() {
    while (ready_.empty()) Require(Refill(1));
    const std::uint8_t byte = ready_.front();
    ready_ = ready_.subspan(1);
    return byte;
  }
  std::uint64_t ReadVarint();
  void Skip(std::int64_t size);
  void Read(std::int64_t size, std::string& out) { Require(ReadAtMost(size, out) == size); }
  // Returns how many bytes it appended.
  std::int64_t ReadAtMost(std::int64_t size, std::string& out);
  // Throws if the range ends inside a block.
  void RequireEnd() const { Require(next_ == end_); }

  const std::string& path() const { return reader_.path(); }

 private:
  struct Block {
    std::int64_t stored_bytes = 0;
    bool is_compressed = false;
    std::int64_t plain_bytes = -1;  // If it tells.
  };

  // Nothing if the range holds no further whole block.
  std::optional<Block> PeekBlock() const;
  bool Refill(std::int64_t wanted);
  void Load(const Block& block);
  std::int64_t Decompress(ByteSpan stored);
  void Require(bool has_bytes) const;

  const FileReader& reader_;
  OrcCompression compression_;
  std::int64_t next_;
  std::int64_t end_;
  std::unique_ptr<arrow::util::Codec> codec_;
  Buffer<std::uint8_t> stored_;
  Buffer<std::uint8_t> plain_;
  ByteSpan ready_;
};

}  // namespace lakesift
