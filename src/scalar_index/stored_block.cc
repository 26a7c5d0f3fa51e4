#include "scalar_index/stored_block.h"

#include <arrow/util/compression.h>

#include <limits>
#include <memory>

#include "base/byte_writer.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

constexpr std::uint8_t kLzoCodec = 3;
// Neither codec can expand its input by more.
constexpr std::uint64_t kMaxExpansion = 1 << 15;

std::unique_ptr<arrow::util::Codec> MakeCodec(BlockCompression compression) {
  return ValueOrThrow(compression.codec == BlockCodec::kZstd
                          ? arrow::util::Codec::Create(arrow::Compression::ZSTD, compression.level)
                          : arrow::util::Codec::Create(arrow::Compression::LZ4),
                      ErrorKind::kUnsupported, "its compression");
}

Buffer<std::uint8_t> Decompress(ByteReader in, BlockCodec codec) {
  const std::uint64_t size = in.ReadVarint("uncompressed size");
  if (size == 0 || size > std::numeric_limits<std::int32_t>::max() ||
      size > in.remaining() * kMaxExpansion) {
    throw in.Corrupt("a compressed block claims to hold {} bytes", size);
  }
  if (codec == BlockCodec::kLz4) {
    const auto compressed_size = in.ReadLe<std::uint32_t>("compressed size");
    if (in.ReadLe<std::uint32_t>("original size") != size) {
      throw in.Corrupt("a compressed block has two different sizes");
    }
    in = in.ReadSlice(compressed_size, "compressed block");
  }
  Buffer<std::uint8_t> content(size);
  const arrow::Result<std::int64_t> written =
      MakeCodec({.codec = codec})
          ->Decompress(static_cast<std::int64_t>(in.remaining()), in.rest().data(),
                       static_cast<std::int64_t>(size), content.data());
  if (!written.ok() || static_cast<std::uint64_t>(*written) != size) {
    throw in.Corrupt("a block does not decompress to its {} bytes", size);
  }
  return content;
}

std::string Compress(std::string_view content, BlockCompression compression) {
  const auto codec = MakeCodec(compression);
  const auto size = static_cast<std::int64_t>(content.size());
  const std::uint8_t* input = AsBytes(content).data();
  Buffer<std::uint8_t> output(codec->MaxCompressedLen(size, input));
  const std::int64_t written = ValueOrThrow(
      codec->Compress(size, input, static_cast<std::int64_t>(output.size()), output.data()),
      ErrorKind::kIo, "compressing an index block");
  std::string block;
  AppendVarint(block, content.size());
  if (compression.codec == BlockCodec::kLz4) {
    AppendLe(block, static_cast<std::int32_t>(written));
    AppendLe(block, static_cast<std::int32_t>(size));
  }
  block += AsText({output.data(), static_cast<std::size_t>(written)});
  return block;
}

}  // namespace

ByteReader OpenStoredBlock(ByteReader stored, Buffer<std::uint8_t>& scratch) {
  const ByteSpan all = stored.rest();
  const ByteReader body = stored.ReadSlice(all.size() - kBlockTrailerSize, "block");
  const auto codec = stored.ReadLe<std::uint8_t>("codec");
  if (stored.ReadLe<std::uint32_t>("checksum") != Crc32(all.first(body.remaining() + 1))) {
    throw body.Corrupt("a block's checksum does not match");
  }
  if (codec == static_cast<std::uint8_t>(BlockCodec::kNone)) return body;
  if (codec == kLzoCodec) throw Unsupported("it is compressed with LZO");
  if (codec > kLzoCodec) throw Unsupported("it is compressed with unknown codec {}", codec);
  scratch = Decompress(body, static_cast<BlockCodec>(codec));
  return {ByteSpan(scratch.data(), scratch.size()), stored.path()};
}

std::string EncodeStoredBlock(std::string_view content, BlockCompression compression) {
  std::string block;
  if (compression.codec != BlockCodec::kNone) block = Compress(content, compression);
  if (block.empty() || block.size() >= content.size() - content.size() / 8) {
    block = content;
    compression.codec = BlockCodec::kNone;
  }
  AppendLe(block, compression.codec);
  AppendLe(block, Crc32(AsBytes(block)));
  return block;
}

}  // namespace lakesift
