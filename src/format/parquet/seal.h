// Parquet has checksums for pages but none for the footer, where one changed bit can alter every
// value of a column. So lakesift puts a seal just before the footer, where no other reader looks:
//   "lakesift" | CRC-32 of the footer (u32le)
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/byte_reader.h"
#include "base/byte_writer.h"

namespace lakesift {

inline constexpr std::string_view kSealMagic = "lakesift";
inline constexpr std::int64_t kSealBytes = kSealMagic.size() + sizeof(std::uint32_t);

inline std::string SealOf(ByteSpan footer) {
  std::string seal(kSealMagic);
  AppendLe(seal, Crc32(footer));
  return seal;
}

}  // namespace lakesift
