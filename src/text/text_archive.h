// A `full-text` index file, whole in memory: a JSON header, and then the files of one Tantivy
// index.
//
// The library trusts what it reads, so every range and each of Tantivy's checksums is verified
// first.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "format/json.h"
#include "io/file.h"
#include "text/text_options.h"

namespace lakesift {

struct TextHeader {
  // Reads only the start of the file. Throws kCorrupt, or kUnsupported for a later format.
  static TextHeader Read(const File& file, Context& context);

  TextOptions options;  // All of them, defaults included. They give an index that reads alike.
  std::int64_t documents = 0;
  std::string tantivy_version;
};

struct TextArchive {
  static constexpr bool kProtected = true;

  struct Member {
    std::string name;
    std::string_view content;
  };

  // Both throw kCorrupt, naming `path`, or kUnsupported for a later format.
  static TextArchive Parse(Buffer<std::uint8_t> file, std::string path);
  static std::shared_ptr<const TextArchive> Load(const File& file, Context& context);
  // The start of a file with this metadata, which the members' contents then follow in order.
  static std::string Head(const Json& metadata, const std::vector<Member>& members);

  std::size_t bytes() const { return file.bytes(); }

  std::string path;
  TextHeader header;
  Json metadata;                      // The header's, as the library wrote it.
  Json index;                         // Tantivy's meta.json, which lists the segments.
  std::vector<Member> segment_files;  // They point into `file`.
  Buffer<std::uint8_t> file;
};

}  // namespace lakesift
