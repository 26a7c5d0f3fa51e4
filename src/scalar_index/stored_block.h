// The checksummed and perhaps compressed block that BTree and bitmap files share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/byte_reader.h"

namespace lakesift {

// A codec byte and a CRC follow each block. The size in a block's handle leaves them out.
inline constexpr std::int64_t kBlockTrailerSize = 5;

enum class BlockCodec : std::uint8_t { kNone = 0, kZstd = 1, kLz4 = 2 };

struct BlockCompression {
  BlockCodec codec = BlockCodec::kNone;
  int level = 1;  // For zstd.
};

// The content of a block that is given with its trailer. It lies in `stored` or in `scratch`.
// Throws kCorrupt, or kUnsupported for another codec.
ByteReader OpenStoredBlock(ByteReader stored, Buffer<std::uint8_t>& scratch);

// The block with its trailer. It is compressed only if that saves over an eighth.
std::string EncodeStoredBlock(std::string_view content, BlockCompression compression);

}  // namespace lakesift
