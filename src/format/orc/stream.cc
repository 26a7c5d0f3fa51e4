#include "format/orc/stream.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "types/arrow_types.h"

namespace lakesift {
namespace {

constexpr const char* kWhat = "ORC stream";
// The least and the most that one read takes of an uncompressed stream.
constexpr std::int64_t kLeastReadBytes = 16 << 10;
constexpr std::int64_t kMostReadBytes = 1 << 20;
constexpr std::int64_t kZstdHeaderBytes = 18;

arrow::Result<std::unique_ptr<arrow::util::Codec>> MakeCodec(OrcCompression::Kind kind) {
  using arrow::util::Codec;
  if (kind == OrcCompression::kSnappy) return Codec::Create(arrow::Compression::SNAPPY);
  if (kind == OrcCompression::kLz4) return Codec::Create(arrow::Compression::LZ4);
  arrow::util::GZipCodecOptions options;
  options.gzip_format = arrow::util::GZipFormat::DEFLATE;
  return Codec::Create(arrow::Compression::GZIP, options);
}

void Grow(Buffer<std::uint8_t>& buffer, std::size_t size) {
  if (buffer.size() < size) buffer = Buffer<std::uint8_t>(size);
}

}  // namespace

OrcStream::OrcStream(const FileReader& reader, OrcCompression compression, ByteRange range)
    : reader_(reader), compression_(compression), next_(range.offset), end_(range.end()) {}

std::uint64_t OrcStream::ReadVarint() {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::uint8_t byte = ReadByte();
    value |= static_cast<std::uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  throw Corrupt("{}: an ORC stream has too long a varint", path());
}

void OrcStream::Skip(std::int64_t size) {
  while (size > std::ssize(ready_)) {
    size -= std::ssize(ready_);
    ready_ = {};
    if (compression_.kind == OrcCompression::kNone) {
      Require(size <= end_ - next_);
      next_ += size;
      return;
    }
    const std::optional<Block> block = PeekBlock();
    Require(block.has_value());
    if (block->plain_bytes < 0 || block->plain_bytes > size) {
      Load(*block);
    } else {
      size -= block->plain_bytes;
      next_ += OrcCompression::kBlockHeaderBytes + block->stored_bytes;
    }
  }
  ready_ = ready_.subspan(size);
}

std::int64_t OrcStream::ReadAtMost(std::int64_t size, std::string& out) {
  std::int64_t left = size;
  while (left > 0 && (!ready_.empty() || Refill(left))) {
    const std::int64_t step = std::min(left, std::ssize(ready_));
    out += AsText(ready_.first(step));
    ready_ = ready_.subspan(step);
    left -= step;
  }
  return size - left;
}

std::optional<OrcStream::Block> OrcStream::PeekBlock() const {
  constexpr std::int64_t kHeader = OrcCompression::kBlockHeaderBytes;
  if (end_ - next_ < kHeader) return std::nullopt;
  std::array<std::uint8_t, kHeader + kZstdHeaderBytes> bytes{};
  reader_.ReadInto(next_, std::span(bytes).first(std::min(end_ - next_, std::ssize(bytes))), kWhat);
  const std::int64_t header = bytes[0] | bytes[1] << 8 | bytes[2] << 16;
  Block block{.stored_bytes = header >> 1, .is_compressed = (header & 1) == 0};
  if (block.stored_bytes == 0) throw Corrupt("{}: an ORC stream has an empty block", path());
  if (block.stored_bytes > end_ - next_ - kHeader) return std::nullopt;
  if (!block.is_compressed) {
    block.plain_bytes = block.stored_bytes;
  } else if (compression_.kind == OrcCompression::kZstd) {
    const auto size = ZSTD_getFrameContentSize(bytes.data() + kHeader, kZstdHeaderBytes);
    if (std::cmp_less_equal(size, compression_.block_bytes))
      block.plain_bytes = static_cast<std::int64_t>(size);
  }
  return block;
}

bool OrcStream::Refill(std::int64_t wanted) {
  if (compression_.kind != OrcCompression::kNone) {
    const std::optional<Block> block = PeekBlock();
    if (block) Load(*block);
    return block.has_value();
  }
  const auto size = std::min(std::clamp(wanted, kLeastReadBytes, kMostReadBytes), end_ - next_);
  if (size == 0) return false;
  Grow(plain_, size);
  reader_.ReadInto(next_, std::span(plain_).first(size), kWhat);
  next_ += size;
  ready_ = ByteSpan(plain_).first(size);
  return true;
}

void OrcStream::Load(const Block& block) {
  next_ += OrcCompression::kBlockHeaderBytes;
  Grow(stored_, block.stored_bytes);
  const auto stored = std::span(stored_).first(block.stored_bytes);
  reader_.ReadInto(next_, stored, kWhat);
  next_ += block.stored_bytes;
  ready_ = stored;
  if (!block.is_compressed) return;
  Grow(plain_, compression_.block_bytes);
  ready_ = ByteSpan(plain_).first(Decompress(stored));
}

std::int64_t OrcStream::Decompress(ByteSpan stored) {
  // Arrow's codec for zstd needs to be told the exact size.
  if (compression_.kind == OrcCompression::kZstd) {
    const auto size = ZSTD_decompress(plain_.data(), plain_.size(), stored.data(), stored.size());
    if (ZSTD_isError(size) != 0)
      ThrowIfFailed(arrow::Status::IOError(ZSTD_getErrorName(size)), ErrorKind::kCorrupt, path());
    return static_cast<std::int64_t>(size);
  }
  if (codec_ == nullptr)
    codec_ = ValueOrThrow(MakeCodec(compression_.kind), ErrorKind::kUnsupported, path());
  return ValueOrThrow(
      codec_->Decompress(std::ssize(stored), stored.data(), std::ssize(plain_), plain_.data()),
      ErrorKind::kCorrupt, path());
}

void OrcStream::Require(bool has_bytes) const {
  if (!has_bytes) throw Corrupt("{}: an ORC stream ends early, at byte {}", path(), next_);
}

}  // namespace lakesift
