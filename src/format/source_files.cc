#include "format/source_files.h"

#include "base/byte_reader.h"

namespace lakesift {

// Big-endian: version 1, level and count (i32 each), then for each file the length
// of its name (u16), the name and its rows (i64).
std::vector<IndexedFile> DecodeSourceFiles(std::string_view bytes) try {
  ByteReader in(AsBytes(bytes), "_SOURCE_META");
  if (in.ReadBe<std::int32_t>("the version") != 1) return {};
  in.ReadBe<std::int32_t>("the level");
  std::vector<IndexedFile> files;
  for (auto count = in.ReadBe<std::int32_t>("the count"); count > 0; --count) {
    const ByteSpan name = in.ReadBytes(in.ReadBe<std::uint16_t>("a name's length"), "a name");
    files.push_back({AsText(name), in.ReadBe<std::int64_t>("a row count")});
  }
  return in.done() ? files : std::vector<IndexedFile>();
} catch (const Error&) {
  return {};
}

}  // namespace lakesift
