// Takes Avro files apart and frames them again without compression, so that a changed byte is a
// changed value.
#pragma once

#include <string>
#include <string_view>

#include "base/byte_reader.h"

namespace lakesift::fuzz {

enum class ManifestKind : std::uint8_t { kList, kManifest, kIndex };
inline constexpr std::size_t kManifestKinds = 3;

// By a manifest file's name.
ManifestKind KindOf(std::string_view path);
// Decodes a file and encodes its entries.
std::string Rewrite(ManifestKind kind, std::string_view file);

// A block is a count of records, as a byte, and the records. `file` was written by lakesift.
std::string FirstBlockOf(std::string_view file);
// A file with the schema that lakesift writes.
std::string FileOfBlock(ManifestKind kind, ByteReader block, std::string_view codec = "null");

}  // namespace lakesift::fuzz
