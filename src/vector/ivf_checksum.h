// The IVF format has no checksum, so lakesift keeps one in the file's _INDEX_META: a JSON map of
// strings, whose keys other engines ignore. Searches read parts of a file, and do not verify it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/context.h"
#include "io/file.h"

namespace lakesift {

// The CRC-32 of a file's first `size` bytes.
struct IvfChecksum {
  std::int64_t size = 0;
  std::uint32_t crc = 0;

  void Add(std::string_view bytes);
  std::string ToIndexMeta() const;
};

// Throws kCorrupt if `index_meta` holds a checksum that the file does not match.
void VerifyIvfChecksum(const File& file, std::string_view index_meta, Context& context);

}  // namespace lakesift
