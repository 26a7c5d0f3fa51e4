// The C interface of paimon-ftindex, Paimon's wrapper of Tantivy, which is loaded at run time. Each
// of its functions turns a panic into an error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace lakesift {

struct TextLibrary {
  struct Writer;
  struct Reader;
  struct Output {
    void* context;
    int (*write)(void* context, const std::uint8_t* bytes, std::size_t size);
    int (*flush)(void* context);
  };
  struct Input {
    void* context;
    int (*read_at)(void* context, std::uint64_t offset, std::uint8_t* out, std::size_t size);
  };

  // Throws kUnsupported, saying what to install. A later call then tries again.
  static const TextLibrary& Get();

  // Why this thread's last call failed: gave null, or a status other than 0.
  std::string LastError() const;

  const char* (*last_error)();
  Writer* (*writer_open)(const char* const* keys, const char* const* values, std::size_t count);
  int (*writer_add_document)(Writer* writer, std::int64_t id, const char* text);
  int (*writer_write_index)(Writer* writer, Output output);
  void (*writer_free)(Writer* writer);
  Reader* (*reader_open)(Input input);
  int (*reader_prewarm)(Reader* reader);
  int (*reader_search)(Reader* reader, const char* query, std::size_t limit, std::int64_t* ids,
                       float* scores, std::size_t capacity, std::size_t* count);
  int (*reader_search_with_roaring_filter)(Reader* reader, const char* query, std::size_t limit,
                                           const char* filter, std::size_t filter_size,
                                           std::int64_t* ids, float* scores, std::size_t capacity,
                                           std::size_t* count);
  void (*reader_free)(Reader* reader);
};

// The library takes C strings of valid UTF-8, so NULs and invalid bytes become spaces.
std::string ToLibraryText(std::string_view text);

}  // namespace lakesift
