// The layouts of BTree and bitmap files, for both readers and writers.
#pragma once

#include <cstdint>

namespace lakesift {

// Data blocks | null rows and their CRC | Bloom filter | index block | footer, little-endian.
inline constexpr std::int64_t kBTreeFooterSize = 52;
inline constexpr std::int64_t kBTreeBloomHandleSize = 20;
inline constexpr std::uint32_t kBTreeMagic = 0x50425449;

// A BTree block's last byte tells what precedes it: the one size of all its entries, or the offset
// of each and their count.
enum class BTreeBlockMode : std::uint8_t { kEqualSizes = 0, kOffsets = 1 };

// Row sets, dictionary blocks and an index block in any order | footer, big-endian.
inline constexpr std::int64_t kBitmapFooterSize = 48;
inline constexpr std::uint32_t kBitmapMagic = 0x42474958;
inline constexpr std::uint32_t kBitmapVersion = 1;

}  // namespace lakesift
