#include "base/byte_reader.h"

#include <zlib.h>

namespace lakesift {

std::uint32_t Crc32(ByteSpan bytes, std::uint32_t crc) {
  // zlib takes a null pointer as a request for the initial value.
  if (bytes.empty()) return crc;
  return static_cast<std::uint32_t>(crc32_z(crc, bytes.data(), bytes.size()));
}

Error ByteReader::Located(std::string_view problem) const {
  return lakesift::Corrupt("{} is damaged at byte {}: {}", path_,
                           file_offset_ + static_cast<std::int64_t>(position_), problem);
}

void ByteReader::ThrowShort(std::uint64_t size, const char* what) const {
  throw Corrupt("{} needs {} bytes, but {} are left", what, static_cast<std::int64_t>(size),
                remaining());
}

}  // namespace lakesift
